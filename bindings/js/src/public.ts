export { Deadline } from "./deadline.js";
export { AttemptFailure, type AttemptFailureOptions, outcomeOf, TetoError } from "./results.js";
export type * from "./types.js";
