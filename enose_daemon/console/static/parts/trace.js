// A run's frames, thinned as they come, so that a plot costs the same at any rate and any length.

export const MOST_FRAMES = 500;
const MOST_POINTS = 24000;

export class Trace {
  sensors = [];
  frames = [];
  #step = 0;

  /** Takes the daemon's frames. Those that it has passed already are ignored. */
  add({ sensors, seconds, phases, readings }) {
    this.sensors = sensors;
    const most = Math.min(MOST_FRAMES, MOST_POINTS / sensors.length);
    seconds.forEach((second, i) => {
      const last = this.frames.at(-1);
      if (last && second <= last.second + (phases[i] === last.phase ? this.#step : 0)) return;
      this.frames.push({ second, phase: phases[i], readings: readings.map((sensor) => sensor[i] ?? NaN) });
      if (this.frames.length > most) this.#thin();
    });
    return this;
  }

  /** The first frame of each phase. Thinning keeps these. */
  phases() {
    return this.frames.filter((frame, i) => frame.phase !== this.frames[i - 1]?.phase);
  }

  /** Each sensor's median reading in the baseline's last third. */
  baselines() {
    const baseline = this.frames.filter((frame) => frame.phase === this.frames[0].phase);
    const late = baseline.slice(Math.floor((baseline.length * 2) / 3));
    return this.sensors.map((_, sensor) => {
      const values = late.map((frame) => frame.readings[sensor]).filter(Number.isFinite);
      return values.sort((a, b) => a - b)[values.length >> 1] ?? NaN;
    });
  }

  #thin() {
    this.frames = this.frames.filter((frame, i, all) => i % 2 === 0 || frame.phase !== all[i - 1].phase);
    // A little under the spacing that is left, so that a frame which is due is not lost to rounding.
    this.#step = (0.9 * (this.frames.at(-1).second - this.frames[0].second)) / (this.frames.length - 1);
  }
}
