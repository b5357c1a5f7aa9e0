// The HTTP API: its types, the API key, and requests.

/** @typedef {"ct" | "tape"} Kind */
/** @typedef {"pass" | "review" | "fail"} Verdict */
/** @typedef {{ percent: number, low_percent: number, high_percent: number, limit_percent: number }} Porosity */
/** @typedef {{ version: string, hash: string, synthetic: boolean, stale?: boolean, classes?: string[] }} Model */
/** @typedef {Record<Kind, Model | null>} Models */

/**
 * @typedef {object} ServiceSettings
 * @property {Record<Kind, number>} max_upload_bytes
 * @property {Record<string, string | string[]>} defaults
 * @property {string[]} scan_suffixes
 */

/**
 * The fields of a job that the page uses.
 * @typedef {object} Job
 * @property {string} id
 * @property {Kind} kind
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} status
 * @property {string} step
 * @property {number} progress
 * @property {string | null} error
 * @property {string} name
 * @property {string} part
 * @property {string} batch
 * @property {string} created
 * @property {Model | null} model
 * @property {Verdict | null} verdict
 * @property {string[]} reasons
 * @property {Porosity | null} porosity
 * @property {string | null} tape_class
 * @property {string[]} files
 */

/** @typedef {Job & { porosity: Porosity, verdict: Verdict }} MeasuredJob */

const API_KEY_STORAGE_KEY = "key";

/** An error response of the service. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Store the API key until the tab closes.
 * @param {string} apiKey
 */
export function storeApiKey(apiKey) {
  // A header value must be printable ASCII.
  sessionStorage.setItem(API_KEY_STORAGE_KEY, apiKey.trim().replace(/[^ -~]/g, "?"));
}

/** @returns {boolean} Whether a key was stored. */
export function removeApiKey() {
  const wasStored = Boolean(sessionStorage.getItem(API_KEY_STORAGE_KEY));
  sessionStorage.removeItem(API_KEY_STORAGE_KEY);
  return wasStored;
}

/** @returns {Record<string, string>} */
export function getAuthHeaders() {
  const apiKey = sessionStorage.getItem(API_KEY_STORAGE_KEY);
  return apiKey ? { Authorization: `Bearer ${apiKey}` } : {};
}

/**
 * @template T
 * @param {string} path
 * @param {"GET" | "POST"} method
 * @returns {Promise<T>}
 */
async function fetchJson(path, method = "GET") {
  const response = await fetch(path, { method, headers: getAuthHeaders() });
  const body = await response.json();
  if (!response.ok) throw new ApiError(response.status, body.error);
  return body;
}

/** @param {{ kind: string, id: string }} job */
function getJobPath({ kind, id }) {
  return `v1/${kind}/jobs/${id}`;
}

/** @returns {Promise<Models>} */
export function fetchModels() {
  return fetchJson("v1/models");
}

/** @returns {Promise<ServiceSettings>} */
export function fetchSettings() {
  return fetchJson("v1/settings");
}

/**
 * @param {Record<string, string>} query
 * @param {Kind} [kind] By default, both kinds.
 * @returns {Promise<Job[]>} Newest first.
 */
export function fetchJobs(query, kind) {
  return fetchJson(`v1/${kind ? `${kind}/` : ""}jobs?${new URLSearchParams(query)}`);
}

/**
 * @param {{ kind: string, id: string }} reference
 * @returns {Promise<Job | ApiError>} The error, if there is no such job.
 */
export async function fetchJob(reference) {
  try {
    return await fetchJson(getJobPath(reference));
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return error;
    throw error;
  }
}

/**
 * @param {Job} job
 * @returns {Promise<Job>}
 */
export function cancelJob(job) {
  return fetchJson(`${getJobPath(job)}/cancel`, "POST");
}

/**
 * Get a short-lived URL of a result file that needs no Authorization header.
 * @param {Job} job
 * @param {string} filename
 */
export async function fetchFileUrl(job, filename) {
  /** @type {{ ticket: string }} */
  const { ticket } = await fetchJson(`${getJobPath(job)}/ticket`, "POST");
  return `${getJobPath(job)}/${filename}?ticket=${ticket}`;
}

/** @param {Job} job */
export function isUnfinished(job) {
  return job.status === "queued" || job.status === "running";
}

/**
 * @param {Job} job
 * @returns {job is MeasuredJob}
 */
export function isMeasured(job) {
  return job.porosity !== null && job.verdict !== null;
}
