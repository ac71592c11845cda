<!-- Errors, notices and the sign of work; and what only a browser can do: save a file, and remember across a reload. -->
<template>
  <div class="sociallearn-messages">
    <v-alert v-if="status.problem" type="error" color="#c62828" dense class="sociallearn-problem">{{ status.problem }}</v-alert>
    <v-alert v-if="status.notice" type="info" color="#1565c0" dense class="sociallearn-notice">{{ status.notice }}</v-alert>
    <div role="status">
      <div v-if="sign" class="sociallearn-sign">
        <v-progress-circular indeterminate size="18" width="2" aria-hidden="true"></v-progress-circular>
        <span>{{ sign }}…</span>
        <v-btn v-if="sign.startsWith('Replaying')" small dark outlined @click="stop(null)">Stop here</v-btn>
      </div>
    </div>
  </div>
</template>

<script>
module.exports = {
  mounted() {
    // A reconnection can mount this again, on a model that is already there.
    if (!this.status.name) this.open(JSON.parse(sessionStorage.getItem("sociallearn")));
    this.nameIcons();
  },
  watch: {
    status({ server, name, answers }) {
      sessionStorage.setItem("sociallearn", JSON.stringify({ server, name, answers }));
      this.nameIcons();
    },
    download({ name, content }) {
      const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
      const link = Object.assign(document.createElement("a"), { download: name });
      link.href = URL.createObjectURL(new Blob([bytes]));
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    },
  },
  methods: {
    // The two buttons in SolaraViz's bar are bare icons.
    nameIcons() {
      const buttons = document.querySelectorAll(".v-app-bar button");
      ["Show or hide the controls", "Light or dark"].forEach((name, at) => buttons[at]?.setAttribute("aria-label", name));
    },
  },
};
</script>
