// A training plan: rounds that each hold every class once, in a new order.
// Only the order is kept in the browser. How far it has got is read from the daemon's count of the runs that a
// training would use, so one that failed, was excluded or would be left out comes up again by itself.

const KEY = "enose.plan";
const VERSION = 1;

export function savePlan(classes, rounds, training) {
  const order = [];
  for (let round = 0; round < rounds; round++) {
    const shuffled = classes
      .map((label) => [Math.random(), label])
      .sort(([a], [b]) => a - b)
      .map(([, label]) => label);
    order.push(...(shuffled[0] === order.at(-1) ? shuffled.reverse() : shuffled));
  }
  localStorage.setItem(KEY, JSON.stringify({ version: VERSION, order, width: classes.length, before: training }));
}

export function dropPlan() {
  localStorage.removeItem(KEY);
}

/** Each step as {label, round, done}, given the daemon's training set, or null if there is no plan. */
export function planSteps(training) {
  const plan = JSON.parse(localStorage.getItem(KEY));
  if (plan?.version !== VERSION) return null;
  const counts = ({ classes }) => new Map(classes.map(({ label, runs }) => [label, runs]));
  const now = counts(training);
  const before = plan.before.array_id === training.array_id ? counts(plan.before) : new Map();
  return plan.order.map((label, i) => {
    const round = Math.floor(i / plan.width);
    return { label, round, done: (now.get(label) ?? 0) - (before.get(label) ?? 0) > round };
  });
}
