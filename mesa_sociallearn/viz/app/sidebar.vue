<!-- The settings, "What if" and "Save". What is being typed or dragged stays here until it is finished. -->
<template>
  <div v-if="shown" class="sociallearn-settings">
    <v-card>
      <v-card-title>Scenario</v-card-title>
      <v-card-text>
        <div v-if="shown.scenarios.length > 1" class="sociallearn-control">
          <v-select label="scenario" :items="shown.scenarios" :value="shown.name" dense hide-details
            @change="request(['scenario', $event])"></v-select>
        </div>
        <div v-for="control in shown.controls" :key="shown.name + control.name" :title="control.help"
          class="sociallearn-control" :data-name="control.label">
          <v-select v-if="control.choices" :label="control.label" :items="control.choices" :value="text(control)" dense
            hide-details @change="send(control, $event)"></v-select>
          <label v-else-if="'ticked' in control">
            <input type="checkbox" :checked="control.ticked" @change="send(control, $event.target.checked)" />
            {{ control.label }}
          </label>
          <template v-else>
            <label class="sociallearn-number">
              <span>{{ control.label }}</span>
              <input type="text" :value="text(control)" spellcheck="false" @input="draft(control, $event.target.value)"
                @keydown.enter="finish(control)" @blur="finish(control)" />
            </label>
            <input v-if="control.range" type="range" :aria-label="control.label + ' slider'"
              :aria-valuetext="text(control)" v-bind="track(control.range)" :value="position(control)"
              @input="slide(control, +$event.target.value)" @change="finish(control)" />
          </template>
        </div>
        <p class="sociallearn-description">{{ shown.description }}</p>
      </v-card-text>
    </v-card>

    <v-card v-if="card" class="sociallearn-what-if">
      <v-card-title>What if</v-card-title>
      <v-card-text>
        <p v-if="card.chosen === null">Click a node, or search for one, to change it.</p>
        <p v-else>Chosen: <b>{{ card.chosen }}</b></p>
        <template v-if="card.goals">
          <div class="sociallearn-control">
            <v-select label="to promote" :items="goals" :value="goal" dense hide-details @change="picked = $event"></v-select>
          </div>
          <div class="sociallearn-buttons">
            <v-btn small :disabled="card.chosen === null" title="It stops listening, and sees evidence for this hypothesis"
              @click="request(['recruit', goal])">Recruit</v-btn>
            <v-btn small :disabled="card.chosen === null" title="Nobody hears it any more"
              @click="request(['silence'])">Silence</v-btn>
          </div>
          <div class="sociallearn-buttons">
            <v-btn small @click="request(['suggest', goal, budget])">Suggest a plan</v-btn>
            <label class="sociallearn-number">
              <input type="number" min="1" v-model.number="budget" style="width: 3.6em" /><span>recruits</span>
            </label>
          </div>
          <p v-if="card.plan">{{ card.plan }}</p>
          <div v-if="card.helps" class="sociallearn-buttons">
            <v-btn small color="primary" @click="request(['apply'])">Apply the plan</v-btn>
          </div>
        </template>
        <div v-else class="sociallearn-buttons">
          <v-btn small :disabled="card.chosen === null || card.held === 1" @click="request(['hold', 1])">Hold +1</v-btn>
          <v-btn small :disabled="card.chosen === null || card.held === -1" @click="request(['hold', -1])">Hold −1</v-btn>
          <v-btn small :disabled="!card.held" @click="request(['hold', null])">Release</v-btn>
        </div>
        <p v-if="card.last">{{ card.last }} <v-btn x-small @click="request(['undo'])">Undo</v-btn></p>
        <table v-if="card.rows">
          <caption>{{ card.title }}</caption>
          <tr><th>agents for</th><th>before</th><th>after</th></tr>
          <tr v-for="[name, before, after] in card.rows">
            <td>{{ name }}</td><td>{{ before.toLocaleString("en") }}</td><td>{{ after.toLocaleString("en") }}</td>
          </tr>
        </table>
      </v-card-text>
    </v-card>

    <v-card v-if="shown.files.length">
      <v-card-title>Save</v-card-title>
      <v-card-text class="sociallearn-buttons">
        <v-btn v-for="kind in shown.files" :key="kind" small @click="request(['save', kind])">{{ kind }}</v-btn>
      </v-card-text>
    </v-card>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ drafts: {}, sent: {}, picked: 0, budget: 3 }),
  computed: {
    card() {
      return this.shown.what_if;
    },
    goals() {
      return this.card.goals.map((text, value) => ({ text, value }));
    },
    goal() {
      return this.picked < this.goals.length ? this.picked : 0;
    },
  },
  watch: {
    shown() {
      this.sent = {};
    },
  },
  methods: {
    text({ name, text }) {
      return this.drafts[name] ?? this.sent[name] ?? text;
    },
    draft({ name }, text) {
      this.$set(this.drafts, name, text);
    },
    send({ name }, answer) {
      this.$set(this.sent, name, answer);
      this.request(["change", name, answer]);
    },
    finish(control) {
      const text = this.drafts[control.name];
      this.$delete(this.drafts, control.name);
      if (text !== undefined && text !== this.text(control)) this.send(control, text);
    },
    track({ low, high, step, log }) {
      return log ? { min: 0, max: 1, step: 0.005 } : { min: low, max: high, step };
    },
    position(control) {
      const { low, high, log } = control.range;
      const value = Number(this.text(control)) || 0;
      return log ? Math.log(Math.max(value, low) / low) / Math.log(high / low) : value;
    },
    slide(control, position) {
      const { low, high, log, whole } = control.range;
      let value = position;
      if (log) {
        // Two digits, and at least one unit in the direction of travel, or an arrow key could not leave a small value.
        const [now, exact] = [Number(this.text(control)) || low, low * (high / low) ** position];
        const unit = Math.max(10 ** (Math.floor(Math.log10(exact)) - 1), whole ? 1 : 0);
        value = Math.round(exact / unit) * unit;
        if (Math.abs(value - now) < unit / 2 && !this.drafts[control.name]) value += Math.sign(exact - now) * unit;
        value = position === 1 ? high : Math.min(Math.max(value, low), high);
      }
      this.draft(control, String(Number(value.toPrecision(12))));
    },
  },
};
</script>
