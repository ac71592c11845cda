<template>
  <div class="sociallearn-agents">
    <span class="sociallearn-title">{{ heading }}</span>
    <button v-for="[row, name, note] in agents" :key="row" type="button" @click="choose(row)"><u>{{ name }}</u> {{ note }}</button>
  </div>
</template>
