// Fills in the three cards.

function show(id, text) {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
}

const seconds = (ms) => `${Math.round(ms / 1000)} s`;

function describe({ limits, remainingMs }) {
  const values = Object.entries(limits).map(([name, value]) => `${name} ${value}`);
  return `${values.join(", ")}\n${seconds(remainingMs)} left`;
}

export function showStatus({ revision, ageMs, lastError, throttles }, requestsPerCall) {
  show("ratio", requestsPerCall?.toFixed(1) ?? "–");
  show("revision", `${revision ?? "none"}`);
  show("age", lastError ?? (ageMs === null ? "" : `confirmed ${seconds(ageMs)} ago`));
  show("throttles", throttles.length ? `${throttles.length} in force` : "None");
  show("limits", throttles.map(describe).join("\n") || "retries follow the policy");
  document.getElementById("throttle-card").classList.toggle("braking", throttles.length > 0);
}
