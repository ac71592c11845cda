<!-- Tells the server which frame has arrived, so that it never runs ahead of the browser. -->
<template>
  <span class="sociallearn-receipt" :data-frame="frame" :data-answered="answered" hidden></span>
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
