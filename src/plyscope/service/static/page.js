// The operator page: polls the service, and renders the form, the selected job and the history.
/** @import { Job, Kind, Model, Models, ServiceSettings } from "./api.js" */
import {
  ApiError,
  cancelJob,
  fetchFileUrl,
  fetchJob,
  fetchJobs,
  fetchModels,
  fetchSettings,
  getAuthHeaders,
  isMeasured,
  isUnfinished,
  removeApiKey,
  storeApiKey,
} from "./api.js";
import { createPorosityChart } from "./chart.js";
import { createElement, requireElement } from "./dom.js";

const HISTORY_PAGE_SIZE = 25;
const CHART_SCAN_COUNT = 300;
const ACTIVE_POLL_INTERVAL_MS = 500;
const IDLE_POLL_INTERVAL_MS = 5000;
/** @type {Record<string, string>} */
const KIND_LABELS = { ct: "CT", tape: "Tape" };

const elements = {
  main: requireElement("main", HTMLElement),
  models: requireElement("#models", HTMLElement),
  offlineAlert: requireElement("#offline", HTMLElement),
  signInForm: requireElement("#sign-in", HTMLFormElement),
  apiKeyInput: requireElement("#api-key", HTMLInputElement),
  apiKeyError: requireElement("#api-key-error", HTMLElement),
  inspectForm: requireElement("#inspect", HTMLFormElement),
  dropZone: requireElement("#drop-zone", HTMLElement),
  fileInput: requireElement("#files", HTMLInputElement),
  kindSelect: requireElement("#kind", HTMLSelectElement),
  partInput: requireElement("[name=part]", HTMLInputElement),
  classSelect: requireElement("[name=expected_class]", HTMLSelectElement),
  submitButton: requireElement("#submit-upload", HTMLButtonElement),
  singleSliceDialog: requireElement("#single-slice", HTMLDialogElement),
  singleSliceName: requireElement("#single-slice-name", HTMLElement),
  chooseAllSlicesButton: requireElement("#choose-all-slices", HTMLButtonElement),
  inspectSingleSliceButton: requireElement("#inspect-single-slice", HTMLButtonElement),
  jobPanel: requireElement("#job", HTMLElement),
  jobTitle: requireElement("#job-title", HTMLElement),
  jobDetails: requireElement("#job-details", HTMLElement),
  jobError: requireElement("#job-error", HTMLElement),
  outcome: requireElement("#outcome", HTMLElement),
  verdict: requireElement("#verdict", HTMLElement),
  reasons: requireElement("#reasons", HTMLElement),
  progressRow: requireElement("#progress-row", HTMLElement),
  progressBar: requireElement("#progress", HTMLProgressElement),
  cancelButton: requireElement("#cancel", HTMLButtonElement),
  downloads: requireElement("#downloads", HTMLElement),
  report: requireElement("#report", HTMLElement),
  searchInput: requireElement("#search", HTMLInputElement),
  chartFigure: requireElement("#chart-figure", HTMLElement),
  chart: requireElement("#chart", HTMLElement),
  historyBody: requireElement("#history", HTMLElement),
  emptyHistoryNote: requireElement("#empty-history", HTMLElement),
  newerButton: requireElement("#newer", HTMLButtonElement),
  olderButton: requireElement("#older", HTMLButtonElement),
};

/** @type {ServiceSettings | null} */
let settings = null;
let isUploading = false;
let pollTimer = 0;
// Responses to an earlier refresh are discarded.
let latestRefreshId = 0;
/** @type {string[]} The id of the last job on each earlier page of the history. */
let pageCursors = [];
/** @type {Map<string, string>} The data that each section last rendered, as JSON. */
const renderCache = new Map();

/**
 * Rendering unchanged data again would remove the focus, and make a screen reader repeat itself.
 * @param {"models" | "history" | "chart" | "job"} section
 * @param {unknown} data
 * @returns {boolean} Whether `data` differs from the section's previous data.
 */
function updateRenderCache(section, data) {
  const serialized = JSON.stringify(data);
  if (renderCache.get(section) === serialized) return false;
  renderCache.set(section, serialized);
  return true;
}

function getSelectedJobReference() {
  const match = location.hash.match(/^#(ct|tape)\/([0-9a-f]{32})$/);
  return match && { kind: match[1], id: match[2] };
}

function getSelectedKind() {
  return /** @type {Kind} */ (elements.kindSelect.value);
}

function getSelectedFiles() {
  return [...(elements.fileInput.files ?? [])];
}

function getSearchText() {
  return elements.searchInput.value.trim();
}

async function refreshPage() {
  clearTimeout(pollTimer);
  const refreshId = ++latestRefreshId;
  let pollIntervalMs = IDLE_POLL_INTERVAL_MS;
  try {
    const search = getSearchText();
    const reference = getSelectedJobReference();
    const [models, currentSettings, jobs, selectedJob] = await Promise.all([
      fetchModels(),
      settings ?? fetchSettings(),
      fetchJobs({ search, limit: String(HISTORY_PAGE_SIZE + 1), before: pageCursors.at(-1) ?? "" }),
      reference && fetchJob(reference),
    ]);
    if (refreshId !== latestRefreshId) return;
    settings = currentSettings;
    elements.signInForm.hidden = true;
    elements.offlineAlert.hidden = true;
    elements.main.hidden = false;
    renderModels(models, settings);
    renderHistory(jobs);
    if (jobs.some(isUnfinished)) pollIntervalMs = ACTIVE_POLL_INTERVAL_MS;
    if (selectedJob instanceof ApiError) {
      renderJobPanel({ title: "Not found", headline: selectedJob.message });
    } else if (selectedJob) {
      renderJob(selectedJob);
      if (isUnfinished(selectedJob)) pollIntervalMs = ACTIVE_POLL_INTERVAL_MS;
    }
    await renderChart(search, jobs);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) {
      showSignInForm();
      return;
    }
    renderCache.delete("chart");
    settings = null;
    elements.offlineAlert.hidden = false;
  }
  if (refreshId === latestRefreshId) pollTimer = setTimeout(refreshPage, pollIntervalMs);
}

function showSignInForm() {
  elements.apiKeyError.textContent = removeApiKey() ? "The API key is invalid." : "";
  elements.main.hidden = true;
  elements.offlineAlert.hidden = true;
  elements.signInForm.hidden = false;
  elements.apiKeyInput.focus();
}

/**
 * @param {Models} models
 * @param {ServiceSettings} serviceSettings
 */
function renderModels(models, { defaults }) {
  if (!updateRenderCache("models", [models, defaults])) return;
  const servedModels = Object.entries(models).flatMap(([kind, model]) => (model ? [{ kind, model }] : []));
  elements.models.textContent = servedModels
    .map(({ kind, model }) => `${KIND_LABELS[kind]} model ${describeModel(model)}`)
    .join("\n");
  for (const option of elements.kindSelect.options) {
    option.disabled = !servedModels.some(({ kind }) => kind === option.value);
  }
  if (!models[getSelectedKind()]) elements.kindSelect.value = servedModels[0].kind;
  const selectedClass = elements.classSelect.value;
  elements.classSelect.replaceChildren(
    new Option(String(defaults.expected_class ?? "any"), ""),
    ...(models.tape?.classes ?? []).map((name) => new Option(name, name, false, name === selectedClass)),
  );
  for (const input of elements.inspectForm.querySelectorAll("input")) {
    input.placeholder = String(defaults[input.name] ?? input.placeholder);
  }
  showFieldsOfSelectedKind();
}

/** @param {Model} model */
function describeModel(model) {
  return [
    `version ${model.version} (${model.hash.slice(0, 8)})`,
    model.synthetic && "trained on synthetic data",
    model.stale && "its replacement failed to load",
  ]
    .filter(Boolean)
    .join(", ");
}

function showFieldsOfSelectedKind() {
  for (const fieldset of elements.inspectForm.querySelectorAll("fieldset")) {
    fieldset.disabled = fieldset.dataset.kind !== getSelectedKind();
    fieldset.hidden = fieldset.disabled;
  }
}

/** @param {Job} job */
function formatStatus(job) {
  switch (job.status) {
    case "queued":
      return job.step || "Waiting in the queue";
    case "running":
      return `${job.step || "Running"} ${Math.floor(job.progress * 100)}%`;
    case "done":
      return job.verdict ?? "";
    case "failed": // says nothing about the material, so it must not resemble the verdict `fail`
      return "Not inspected";
    case "cancelled":
      return "Cancelled";
  }
}

/** @param {Job[]} fetchedJobs One more than a page, if there is an older page. */
function renderHistory(fetchedJobs) {
  const jobs = fetchedJobs.slice(0, HISTORY_PAGE_SIZE);
  elements.olderButton.hidden = fetchedJobs.length <= HISTORY_PAGE_SIZE;
  elements.olderButton.onclick = () => showHistoryPage([...pageCursors, jobs[jobs.length - 1].id]);
  elements.newerButton.hidden = !pageCursors.length;
  elements.emptyHistoryNote.hidden = jobs.length > 0;
  if (!updateRenderCache("history", [jobs, location.hash])) return;
  const getLinks = () => [...elements.historyBody.querySelectorAll("a")];
  const focusedHash = getLinks().find((link) => link === document.activeElement)?.hash;
  elements.historyBody.replaceChildren(...jobs.map(createHistoryRow));
  const linkToFocus = getLinks().find((link) => link.hash === focusedHash);
  linkToFocus?.focus({ preventScroll: true });
}

/** @param {Job} job */
function createHistoryRow(job) {
  const time = new Date(job.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const measurement = job.porosity ? `${job.porosity.percent.toFixed(2)}%` : (job.tape_class ?? "");
  const cells = [time, "", job.part, job.batch, measurement].map((text) => createElement("td", text));
  const link = createElement("a", job.name, { href: `#${job.kind}/${job.id}` });
  cells[1].append(link);
  const row = createElement("tr");
  row.append(...cells, createElement("td", formatStatus(job), { className: job.verdict ?? "" }));
  if (link.hash === location.hash) row.ariaCurrent = "true";
  return row;
}

/** @param {string[]} cursors */
async function showHistoryPage(cursors) {
  pageCursors = cursors;
  await refreshPage();
  elements.historyBody.querySelector("a")?.focus();
}

/**
 * @param {string} search
 * @param {Job[]} historyJobs The chart is fetched again only when their measured jobs change.
 */
async function renderChart(search, historyJobs) {
  if (!updateRenderCache("chart", [search, historyJobs.filter(isMeasured).map((job) => job.id)])) return;
  const jobs = (await fetchJobs({ search, status: "done", limit: String(CHART_SCAN_COUNT) }, "ct")).filter(
    isMeasured,
  );
  if (search !== getSearchText()) {
    renderCache.delete("chart");
    return;
  }
  elements.chartFigure.hidden = !jobs.length;
  elements.chart.replaceChildren(...(jobs.length ? [createPorosityChart(jobs)] : []));
}

/**
 * Every update of the panel goes through this function, so that it never shows another job's verdict or report.
 * @param {object} content
 * @param {string} content.title
 * @param {string} content.headline
 * @param {string} [content.details]
 * @param {string[]} [content.reasons]
 * @param {number} [content.progress] From 0 to 1. Without it, or at 0, the bar is indeterminate.
 * @param {() => unknown} [content.onCancel] Without it, the bar and the button are hidden.
 * @param {Job} [content.job]
 */
function renderJobPanel({ title, headline, details = "", reasons = [], progress, onCancel, job }) {
  elements.jobPanel.hidden = false;
  elements.progressRow.hidden = !onCancel;
  elements.cancelButton.onclick = onCancel ? () => runJobAction(onCancel) : null;
  if (progress) elements.progressBar.value = progress;
  else elements.progressBar.removeAttribute("value");
  if (!updateRenderCache("job", [title, details, headline, reasons, job?.id])) return;
  elements.jobTitle.textContent = title;
  elements.jobDetails.textContent = details;
  elements.jobError.textContent = "";
  elements.outcome.className = `box ${job?.verdict ?? ""}`;
  elements.verdict.textContent = headline;
  elements.reasons.replaceChildren(...reasons.map((reason) => createElement("li", reason)));
  elements.downloads.replaceChildren(
    ...(job?.files.map((filename) => createFileButton(job, filename)) ?? []),
  );
  elements.report.replaceChildren();
  if (job?.files.includes("report.html")) void runJobAction(() => renderReport(job));
}

/** @param {Job} job */
function renderJob(job) {
  const details = [
    job.part && `Part ${job.part}`,
    job.batch && `Batch ${job.batch}`,
    job.model && `Model ${describeModel(job.model)}`,
  ];
  renderJobPanel({
    title: job.name,
    details: details.filter(Boolean).join(" · "),
    headline: job.status === "running" ? job.step || "Running" : formatStatus(job),
    reasons: job.status === "failed" ? [job.error ?? ""] : job.reasons,
    progress: job.progress,
    onCancel: isUnfinished(job) ? () => cancelJob(job).finally(refreshPage) : undefined,
    job,
  });
}

/**
 * Run an action, and show its error in the job panel.
 * @param {() => unknown} action
 */
async function runJobAction(action) {
  try {
    await action();
  } catch (error) {
    elements.jobError.textContent = error instanceof Error ? error.message : String(error);
  }
}

/**
 * @param {Job} job
 * @param {string} filename
 */
function createFileButton(job, filename) {
  const isReport = filename.endsWith(".html");
  const openFile = async () => {
    const linkProperties = isReport ? { target: "_blank", rel: "noopener" } : { download: filename };
    createElement("a", "", { href: await fetchFileUrl(job, filename), ...linkProperties }).click();
  };
  const label = isReport ? "Open the report to print" : filename;
  return createElement("button", label, { type: "button", onclick: () => runJobAction(openFile) });
}

/** @param {Job} job */
async function renderReport(job) {
  const src = await fetchFileUrl(job, "report.html");
  if (getSelectedJobReference()?.id === job.id) {
    elements.report.replaceChildren(createElement("iframe", "", { src, title: "Report" }));
  }
}

/**
 * Ask the operator before a part is judged by one slice, which may be one file of a series.
 * @param {string} uploadName
 */
function showSingleSliceDialog(uploadName) {
  elements.singleSliceName.textContent = uploadName;
  elements.singleSliceDialog.showModal();
}

/** @param {{ requireVolume: boolean }} options Only the service can tell a stack from a single slice. */
function submitUpload({ requireVolume }) {
  const kind = getSelectedKind();
  const files = getSelectedFiles();
  const title = files.length > 1 ? `${files.length} files` : files[0].name;
  /** @param {string} reason */
  const renderRejection = (reason) => renderJobPanel({ title, headline: "Not inspected", reasons: [reason] });
  history.pushState(null, "", location.pathname);
  const maxBytes = settings?.max_upload_bytes[kind] ?? Infinity;
  if (files.reduce((totalBytes, file) => totalBytes + file.size, 0) > maxBytes) {
    renderRejection(`The upload exceeds this service's limit of ${maxBytes / 1e9} GB.`);
    return;
  }
  // The fields precede the files, so that an invalid one is rejected before the upload.
  const body = new FormData(elements.inspectForm);
  for (const file of files) body.append("file", file);

  const request = new XMLHttpRequest(); // fetch cannot report the progress of an upload
  /** @param {number} fraction */
  const renderUploadProgress = (fraction) => {
    if (location.hash) return; // the operator has selected another job meanwhile
    const headline = fraction === 1 ? "Checking" : "Uploading";
    renderJobPanel({ title, headline, progress: fraction % 1, onCancel: () => request.abort() });
  };
  request.open("POST", `v1/${kind}/jobs`);
  request.responseType = "json";
  for (const [name, value] of Object.entries(getAuthHeaders())) request.setRequestHeader(name, value);
  request.setRequestHeader("Plyscope-Require-Volume", String(requireVolume));
  request.upload.onprogress = ({ loaded, total }) => renderUploadProgress(loaded / total);
  request.onloadend = () => {
    isUploading = false;
    elements.submitButton.disabled = false;
    if (request.status === 201 || request.status === 202) {
      elements.fileInput.value = "";
      elements.partInput.value = ""; // the next file belongs to another part
      pageCursors = [];
      location.hash = `${kind}/${request.response.id}`;
    } else {
      history.replaceState(null, "", location.pathname);
      renderRejection(request.response?.error ?? "The upload was cancelled or interrupted.");
      if (request.status === 412) showSingleSliceDialog(title);
      void refreshPage();
    }
  };
  isUploading = true;
  elements.submitButton.disabled = true;
  renderUploadProgress(0);
  elements.jobTitle.focus();
  request.send(body);
}

function selectKindBySuffix() {
  const filenames = getSelectedFiles().map((file) => file.name.toLowerCase());
  const isScan = settings?.scan_suffixes.some((suffix) => filenames.some((name) => name.endsWith(suffix)));
  const option = requireElement(`#kind [value=${isScan ? "ct" : "tape"}]`, HTMLOptionElement);
  if (settings && filenames.length && !option.disabled) option.selected = true;
  showFieldsOfSelectedKind();
}

elements.inspectForm.onsubmit = (event) => {
  event.preventDefault();
  submitUpload({ requireVolume: true });
};
elements.inspectSingleSliceButton.onclick = () => submitUpload({ requireVolume: false });
elements.chooseAllSlicesButton.onclick = () => {
  elements.singleSliceDialog.close();
  elements.fileInput.focus();
  elements.fileInput.click();
};
elements.kindSelect.onchange = showFieldsOfSelectedKind;
elements.fileInput.onchange = selectKindBySuffix;
elements.newerButton.onclick = () => showHistoryPage(pageCursors.slice(0, -1));
elements.searchInput.oninput = async () => {
  pageCursors = [];
  await refreshPage();
};
elements.signInForm.onsubmit = async (event) => {
  event.preventDefault();
  storeApiKey(elements.apiKeyInput.value);
  elements.apiKeyInput.value = "";
  await refreshPage();
  elements.fileInput.focus();
};
window.onhashchange = async () => {
  elements.jobPanel.hidden = true;
  renderCache.delete("job");
  await refreshPage();
  elements.jobTitle.focus();
};
window.onbeforeunload = (event) => {
  if (isUploading) event.preventDefault();
};
// The whole window accepts a drop; otherwise a drop beside the zone would make the browser open the file.
window.ondragover = (event) => {
  event.preventDefault();
  elements.dropZone.classList.add("drag-over");
};
window.ondragleave = () => elements.dropZone.classList.remove("drag-over");
window.ondrop = (event) => {
  elements.dropZone.classList.remove("drag-over");
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  elements.singleSliceDialog.close();
  elements.fileInput.files = event.dataTransfer.files;
  selectKindBySuffix();
  elements.partInput.focus();
};
void refreshPage();
