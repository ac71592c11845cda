<!-- Tells the server which frame has arrived, so that it never runs ahead of the browser. -->
<template>
  <span class="sociallearn-step" :data-frame="frame" :data-step="step" hidden></span>
</template>

<script>
module.exports = {
  watch: {
    frame(frame) {
      this.shown(frame);
    },
  },
};
</script>
