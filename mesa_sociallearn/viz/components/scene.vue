<template>
  <div class="sociallearn-picture sociallearn-scene" role="img" :style="{cursor: hovered < 0 ? '' : 'pointer'}"
       @pointermove="hovered = nodeAt($event)" @pointerleave="hovered = -1" @click="pick">
    <div v-for="side in sides" :key="side.text" class="sociallearn-side" :style="side.style"><span>{{ side.text }}</span></div>
    <canvas ref="links"></canvas>
    <canvas ref="nodes" class="sociallearn-nodes"></canvas>
    <canvas ref="marks"></canvas>
    <span v-for="(group, at) in groups" :key="'group' + at" class="sociallearn-group" :style="group.style">{{ group.text }}</span>
    <span v-for="(name, row) in labels" :key="row" ref="labels" :data-row="row" class="sociallearn-label">{{ name }}</span>
    <span v-for="tip in tips" :key="tip.kind" :class="['sociallearn-tip', tip.kind]" :style="tip.style">{{ tip.text }}</span>
  </div>
</template>

<script>
const PARTS = ["places", "bands", "links", "pulls", "chosen", "state"];

function unpack(text, Kind) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Kind(bytes.buffer);
}
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const channels = colour => [1, 3, 5].map(at => parseInt(colour.substr(at, 2), 16));
const overlap = (a, b) =>
  Math.max(Math.min(a.x + a.w, b.x + b.w) - Math.max(a.x, b.x), 0) * Math.max(Math.min(a.y + a.h, b.y + b.h) - Math.max(a.y, b.y), 0);

module.exports = {
  data: () => ({hovered: -1, sides: [], groups: [], labels: [], drawn: 0}),
  watch: Object.fromEntries(PARTS.map(part => [part, function () { this.request(part); }])),
  created() {
    // These are large, so they are kept out of Vue's sight.
    this.parts = {};
    this.stale = new Set(PARTS);
  },
  mounted() {
    this.observer = new ResizeObserver(() => this.request("size"));
    this.observer.observe(this.$el);
  },
  destroyed() {
    this.observer.disconnect();
    cancelAnimationFrame(this.waiting);
  },
  computed: {
    tips() {
      if (!this.drawn) return [];
      const {chosen, places} = this.parts, tips = [];
      const add = (kind, row, text) => {
        const x = this.x[row], y = this.y[row], gap = this.radius(row) + 7;
        const side = x < this.width / 2 ? {left: `${Math.max(x - 20, 0)}px`} : {right: `${Math.max(this.width - x - 20, 0)}px`};
        const level = y > this.height / 2 ? {bottom: `${this.height - y + gap}px`} : {top: `${y + gap}px`};
        if (row < this.x.length) tips.push({kind, text, style: {...side, ...level}});
      };
      if (chosen && !places.labelled) add("sociallearn-chosen", chosen.row, chosen.name);
      if (this.hovered >= 0) add("sociallearn-hovered", this.hovered, this.nameOf(this.hovered));
      return tips;
    },
  },
  methods: {
    // Frames that arrive faster than the screen shows them are skipped.
    request(part) {
      this.stale.add(part);
      this.waiting = this.waiting || requestAnimationFrame(this.draw);
    },
    draw() {
      this.waiting = 0;
      if (!this.$el.clientWidth || !this.$el.clientHeight) return;
      const stale = this.stale, is = (...parts) => parts.some(part => stale.has(part));
      this.stale = new Set();
      for (const part of PARTS) if (is(part)) this.parts[part] = JSON.parse(this[part]);
      const moved = is("size", "places", "bands");
      if (moved) this.place();
      if (moved || is("links")) this.drawLinks();
      if (moved || is("pulls", "chosen")) this.drawMarks();
      const {state, places} = this.parts;
      this.shades = unpack(state.shades, state.palette.length <= 256 ? Uint8Array : Uint32Array);
      places.grid ? this.drawCells() : this.drawNodes();
      this.$nextTick(() => { if (moved) this.placeLabels(); this.inkLabels(); });
      this.$el.setAttribute("aria-label", state.description);
      Object.assign(this.$el.dataset, {step: state.step, frame: state.frame});
    },
    pen(layer) {
      const canvas = this.$refs[layer], scale = window.devicePixelRatio;
      const [width, height] = [this.width, this.height].map(length => Math.round(length * scale));
      if (canvas.width != width || canvas.height != height) Object.assign(canvas, {width, height});
      const pen = canvas.getContext("2d");
      pen.setTransform(scale, 0, 0, scale, 0, 0);
      pen.clearRect(0, 0, this.width, this.height);
      return pen;
    },

    place() {
      [this.width, this.height] = [this.$el.clientWidth, this.$el.clientHeight];
      this.sides = this.groups = [];
      this.sends = null;
      this.labels = this.parts.places.labelled ? this.parts.places.names : [];
      this.parts.places.grid ? this.placeCells() : this.placeNodes();
    },
    placeCells() {
      const {grid: [columns, rows], cells} = this.parts.places;
      // A long strip would be too thin to see with square cells.
      const square = Math.max(columns, rows) <= 20 * Math.min(columns, rows);
      const fits = [this.width / columns, this.height / rows], [across, down] = square ? [0, 0].fill(Math.min(...fits)) : fits;
      this.cells = cells ? unpack(cells, Uint32Array) : new Uint32Array(columns * rows).map((_, at) => at);
      this.box = [(this.width - across * columns) / 2, (this.height - down * rows) / 2, across * columns, down * rows];
      this.x = new Float32Array(this.cells).map(cell => this.box[0] + (cell % columns + 0.5) * across);
      this.y = new Float32Array(this.cells).map(cell => this.box[1] + (Math.floor(cell / columns) + 0.5) * down);
      this.diameter = 0.6 * Math.min(across, down);
      this.reach = Math.hypot(across, down) / 2;
      this.bitmap = Object.assign(document.createElement("canvas"), {width: columns, height: rows});
    },
    placeNodes() {
      const {places, bands} = this.parts, points = unpack(places.points, Float32Array);
      this.diameter = clamp(places.size * 0.85 * Math.sqrt(this.width * this.height), 1.5, 34);
      const wordy = this.labels.some(name => name.length > 3), margin = this.diameter / 2 + 10;
      const right = margin + (wordy ? 0.08 * this.width : 0), left = right + (bands ? 18 : 0);
      const bottom = margin + (wordy ? 22 : 0), top = bands && bands.groups.length ? margin + 22 : bottom;
      const toX = x => left + x * (this.width - left - right), toY = y => top + (1 - y) * (this.height - top - bottom);
      this.x = new Float32Array(points.length / 2).map((_, row) => toX(points[2 * row]));
      this.y = this.x.map((_, row) => toY(points[2 * row + 1]));
      this.reach = this.diameter / 2 + 8;
      if (!bands) return;
      this.sends = unpack(bands.sends, Uint8Array);
      this.senderDiameter = Math.max(Math.min(this.diameter * Math.sqrt(bands.growth), 9), this.diameter);
      const border = `${toY(bands.border)}px`;
      this.sides = [{top: 0, height: border, background: "#8882"}, {top: border, bottom: 0}].map((style, at) => ({style, text: bands.sides[at]}));
      this.groups = bands.groups.map(([text, middle]) => {
        const apart = bands.groups.map(([, other]) => Math.abs(toX(other) - toX(middle)) || Infinity);
        const room = Math.min(...apart, 2 * toX(middle), 2 * (this.width - toX(middle))) - 4;
        return {text, style: {left: `${toX(middle) - room / 2}px`, width: `${room}px`}};
      });
    },
    radius(row) {
      return (this.sends && this.sends[row] ? this.senderDiameter : this.diameter) / 2;
    },

    drawLinks() {
      const pen = this.pen("links"), links = this.parts.links, rows = links ? unpack(links.rows, Float32Array) : [];
      const widest = clamp(this.diameter / (links && links.signed ? 6 : 14), 0.7, 5);
      for (let at = 0; at < rows.length; at += 5) {
        const [source, listener, sign, strength, opacity] = rows.subarray(at, at + 5);
        pen.strokeStyle = pen.fillStyle = links.inks[sign];
        pen.globalAlpha = Math.min((links.signed ? 1 : 1.8) * opacity, 1);
        pen.lineWidth = links.arrows ? Math.min(widest, 1.5) : (0.25 + 0.75 * strength) * widest;
        this.drawLink(pen, source, listener, links.arrows);
      }
    },
    drawLink(pen, source, listener, arrow) {
      const [x, y] = [this.x[source], this.y[source]], length = Math.hypot(this.x[listener] - x, this.y[listener] - y) || 1;
      const [cos, sin] = [(this.x[listener] - x) / length, (this.y[listener] - y) / length];
      const along = (distance, aside = 0) => [x + distance * cos - aside * sin, y + distance * sin + aside * cos];
      const tip = length - this.radius(listener), head = arrow ? clamp(this.diameter / 3, 5, 9) : 0;
      if (tip <= this.radius(source)) return;
      pen.beginPath();
      pen.moveTo(...along(this.radius(source)));
      pen.lineTo(...along(tip - head));
      pen.stroke();
      if (!arrow) return;
      pen.beginPath();
      for (const corner of [along(tip), along(tip - head, 0.4 * head), along(tip - head, -0.4 * head)]) pen.lineTo(...corner);
      pen.fill();
    },
    drawNodes() {
      const pen = this.pen("nodes"), palette = this.parts.state.palette, byShade = palette.map(() => []);
      this.shades.forEach((shade, row) => byShade[shade].push(row));
      Object.assign(pen, {strokeStyle: "#666", lineWidth: 0.8});
      byShade.forEach((rows, shade) => {
        pen.fillStyle = palette[shade];
        for (const row of rows) {
          const radius = this.radius(row);
          // At this size a square looks the same, and is drawn several times as fast.
          if (radius < 2) { pen.fillRect(this.x[row] - radius, this.y[row] - radius, 2 * radius, 2 * radius); continue; }
          pen.beginPath();
          pen.arc(this.x[row], this.y[row], radius, 0, 2 * Math.PI);
          pen.fill();
          if (radius > 4) pen.stroke();
        }
      });
    },
    drawCells() {
      const {bitmap, cells, shades} = this, image = new ImageData(bitmap.width, bitmap.height);
      const inks = new Uint32Array(Uint8Array.from(this.parts.state.palette.flatMap(ink => [...channels(ink), 255])).buffer);
      const pixels = new Uint32Array(image.data.buffer), pen = this.pen("nodes");
      for (let row = 0; row < shades.length; row++) pixels[cells[row]] = inks[shades[row]];
      bitmap.getContext("2d").putImageData(image, 0, 0);
      pen.imageSmoothingEnabled = false;
      pen.drawImage(bitmap, ...this.box);
    },
    // Marks are black with a white rim, which shows on any colour and in either theme.
    drawMarks() {
      const pen = this.pen("marks"), {pulls, chosen, places, links} = this.parts, size = clamp(this.diameter, 5, 34);
      const outline = width => {
        for (const [strokeStyle, lineWidth] of [["white", width + 2], ["black", width]]) Object.assign(pen, {strokeStyle, lineWidth}).stroke();
      };
      if (chosen && !places.grid && !places.labelled) {
        Object.assign(pen, {strokeStyle: "#777", fillStyle: "#777", lineWidth: 1});
        for (const source of chosen.sources) this.drawLink(pen, source, chosen.row, links.arrows);
      }
      for (const row of pulls ? pulls.held : []) {
        pen.beginPath();
        pen.rect(this.x[row] - size / 2 - 2, this.y[row] - size / 2 - 2, size + 4, size + 4);
        outline(1.5);
      }
      (pulls ? pulls.pulled : []).forEach((row, at) => {
        const pull = pulls.pull[at], half = size * (0.14 + 0.18 * Math.abs(pull)), up = Math.sign(pull) * half;
        const [x, y] = places.grid ? [this.x[row], this.y[row]] : [this.x[row] + 0.55 * size, this.y[row] - 0.55 * size];
        pen.beginPath();
        for (const corner of [[x, y - up], [x + half, y + up], [x - half, y + up], [x, y - up]]) pen.lineTo(...corner);
        Object.assign(pen, {strokeStyle: "white", fillStyle: "black", lineWidth: Math.min(half, 2)}).stroke();
        pen.fill();
      });
      if (chosen) {
        pen.beginPath();
        pen.arc(this.x[chosen.row], this.y[chosen.row], this.radius(chosen.row) + 4, 0, 2 * Math.PI);
        outline(2.5);
      }
      this.drawn++;
    },

    // Names go inside the nodes if all fit. Otherwise each takes the side where it covers least.
    placeLabels() {
      const spans = this.$refs.labels || [], gap = this.diameter / 2 + 2, square = row => ({x: this.x[row] - gap, y: this.y[row] - gap, w: 2 * gap, h: 2 * gap});
      const sizes = spans.map(span => [span.offsetWidth, span.offsetHeight]), frame = {x: 0, y: 0, w: this.width, h: this.height};
      const headings = [...this.$el.querySelectorAll(".sociallearn-group")].map(span => ({x: span.offsetLeft, y: 0, w: span.offsetWidth, h: span.offsetHeight}));
      const taken = [...this.labels.map((_, row) => square(row)), ...headings];
      this.inside = sizes.every(([w, h]) => w <= this.diameter + 4 && h < 20);
      spans.forEach((span, at) => {
        const [w, h] = sizes[at], x = this.x[span.dataset.row], y = this.y[span.dataset.row];
        const corners = this.inside ? [[x - w / 2, y - h / 2]] : [
          [x - w / 2, y + gap], [x - w / 2, y - gap - h], [x + gap, y - h / 2], [x - gap - w, y - h / 2],
          [x - gap, y + gap], [x + gap - w, y + gap], [x - gap, y - gap - h], [x + gap - w, y - gap - h],
        ];
        const boxes = corners.map(([x, y]) => ({x, y, w, h}));
        const costs = boxes.map(box => Math.round(taken.reduce((sum, other) => sum + overlap(box, other), 9 * (w * h - overlap(box, frame)))));
        const least = Math.min(...costs), box = boxes[costs.indexOf(least)];
        // A name with no room would spoil another. Hovering still shows it.
        const fits = this.inside || least < 0.12 * w * h;
        if (fits) taken.push(box);
        Object.assign(span.style, {transform: fits ? `translate(${box.x}px, ${box.y}px)` : "", visibility: fits ? "visible" : "hidden"});
        span.classList.toggle("sociallearn-beside", !this.inside);
      });
    },
    inkLabels() {
      for (const span of this.$refs.labels || []) {
        const [red, green, blue] = channels(this.parts.state.palette[this.shades[span.dataset.row]]);
        span.style.color = !this.inside ? "" : 0.299 * red + 0.587 * green + 0.114 * blue < 140 ? "white" : "black";
      }
    },

    nameOf(row) {
      const {names, grid} = this.parts.places;
      return names ? names[row] : `row ${Math.floor(this.cells[row] / grid[0])}, column ${this.cells[row] % grid[0]}`;
    },
    nodeAt(event) {
      if (!this.drawn) return -1;
      const frame = this.$el.getBoundingClientRect(), [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
      const [across, down] = [this.x, this.y];
      let [nearest, least] = [-1, this.reach ** 2];
      for (let row = 0; row < across.length; row++) {
        const distance = (across[row] - x) ** 2 + (down[row] - y) ** 2;
        if (distance <= least) [nearest, least] = [row, distance];
      }
      return nearest;
    },
    pick(event) {
      const row = this.nodeAt(event);
      if (row >= 0) this.choose(row);
    },
  },
};
</script>
