<template>
  <div class="sociallearn-search">
    <input type="search" aria-label="Find an agent" placeholder="Find an agent by name, or click one" autocomplete="off"
           :list="'sociallearn-names-' + _uid" @change="look($event.target.value)" @keydown.enter="look($event.target.value)">
    <datalist :id="'sociallearn-names-' + _uid"><option v-for="name in JSON.parse(names)" :value="name"></option></datalist>
  </div>
</template>
