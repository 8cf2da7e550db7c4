// The agent tester: runs a test call over a media node's WebSocket. hub/cluster/test_calls.py defines the messages.

const tester = document.getElementById("tester");
const log = tester.querySelector(".transcript");
const ticketPreview = document.getElementById("tester-ticket");
const UNREACHABLE_MESSAGE = "The test could not connect. The operator can check AIHUB_STREAM_BIND and AIHUB_STREAM_URL.";
const HANGUP_MESSAGES = { agent: "The agent hung up.", system: "The hub ended the call." };
let socket;

async function startTestCall(isVoiceCall) {
  log.replaceChildren();
  ticketPreview.replaceChildren();
  socket = null;
  tester.dataset.state = "live";
  let audioStream;
  try {
    audioStream = isVoiceCall && (await openAudioStream());
    connectSocket(await createTestCall(isVoiceCall), audioStream);
  } catch (error) {
    appendNote(error.message, true);
    audioStream?.close?.();
    tester.dataset.state = "failed";
  }
}

async function createTestCall(isVoiceCall) {
  const body = new FormData(document.getElementById("form"));
  body.set("_caller", document.getElementById("tester-caller").value);
  if (isVoiceCall) body.set("_spoken", "on");
  const response = await fetch(tester.dataset.createUrl, { method: "POST", body });
  const { url, problem: errorMessage } = await response.json().catch(() => ({}));
  if (!url) throw new Error(errorMessage ?? "The hub refused the test. Load the page again, then retry.");
  return url;
}

function connectSocket(url, audioStream) {
  const events = [];
  const callSocket = new WebSocket(url); // `socket` is replaced when the next call starts.
  socket = callSocket;
  callSocket.binaryType = "arraybuffer";
  callSocket.onopen = () => tester.querySelector("[name=text]").focus();
  callSocket.onmessage = ({ data }) => {
    if (typeof data !== "string") return audioStream.port.postMessage(data);
    const event = JSON.parse(data);
    if (event.type !== "waiting") renderEvent(event, events.push(event));
  };
  callSocket.onclose = ({ reason, wasClean }) => {
    if (reason || !wasClean) appendNote(reason || (events.length ? "The connection was lost." : UNREACHABLE_MESSAGE), true);
    audioStream?.close?.();
    document.getElementById("tester-events").value = JSON.stringify(events);
    tester.dataset.state = events.length ? "ended" : "failed";
    if (events.some(({ type }) => type === "brief")) ticketPreview.dispatchEvent(new Event("ended"));
  };
  if (audioStream) audioStream.port.onmessage = ({ data }) => callSocket.readyState === WebSocket.OPEN && callSocket.send(data);
}

async function openAudioStream() {
  if (!navigator.mediaDevices) throw new Error("Browsers give the microphone only to HTTPS pages and localhost.");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`The microphone is not available: ${error.message}`);
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule(tester.dataset.worklet);
  const resampler = new AudioWorkletNode(context, "resampler", { channelCount: 1, channelCountMode: "explicit" });
  // Low-pass filters: three against aliasing before the resampler, and one against imaging after it.
  const createLowPass = () => new BiquadFilterNode(context, { frequency: 3600, Q: -1 });
  [createLowPass(), createLowPass(), createLowPass(), resampler, createLowPass(), context.destination]
    .reduce((source, destination) => source.connect(destination), context.createMediaStreamSource(microphone));
  const close = () => {
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
  };
  return { port: resampler.port, close };
}

function renderEvent(event, eventCount) {
  if (event.type === "said") {
    const stageLatencies = Object.entries(event.delay_by_stage)
      .filter(([, seconds]) => seconds)
      .map(([stage, seconds]) => `${stage} ${seconds.toFixed(2)}`);
    const delay = !event.delay ? "" : `replied in ${event.delay.toFixed(2)} s (${stageLatencies.join(", ")})`;
    const speaker = event.speaker === "agent" ? "Agent" : "Caller";
    appendLogItem("said", { speaker, text: event.text, detail: `${delay}${event.interrupted ? " interrupted" : ""}` }, event.speaker);
  } else if (event.type === "tool") {
    const detail = `${(event.until - event.at).toFixed(2)} s${event.failed ? ", failed" : ""}`;
    appendLogItem("tool", { ...event, name: event.label || event.name, detail }, "tool");
  } else if (event.type === "note") {
    appendNote(event.text, event.problem);
  } else if (event.type === "key") {
    appendNote(`Pressed ${event.key}`);
  } else if (event.type === "agent" && eventCount > 2) { // The first agent's event directly follows "started".
    appendNote(`${event.name} took over.`);
  } else if (event.type === "ended") {
    appendNote(event.transferred_to ? `A real call would now go to ${event.transferred_to}.` : HANGUP_MESSAGES[event.disconnected_by]);
  }
}

function appendNote(text, isError) {
  if (text) appendLogItem("note", { text }, isError ? "text-danger" : "text-secondary");
}

function appendLogItem(kind, slots, className) {
  const item = tester.querySelector(`[data-for=${kind}]`).content.firstElementChild.cloneNode(true);
  for (const slot of item.querySelectorAll("[data-slot]")) slot.textContent = slots[slot.dataset.slot];
  item.className = className;
  log.appendChild(item).scrollIntoView({ block: "nearest" });
}

function sendMessage(message) {
  const isOpen = socket?.readyState === WebSocket.OPEN;
  if (isOpen) socket.send(JSON.stringify(message));
  return isOpen;
}

tester.addEventListener("click", ({ target }) => {
  const { start: mode, key, stop } = target.closest("button")?.dataset ?? {};
  if (mode) startTestCall(mode === "voice");
  if (key) sendMessage({ type: "key", key });
  if (stop !== undefined) socket?.close();
});

tester.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = event.target.text.value.trim();
  if (text && sendMessage({ type: "text", text })) event.target.reset();
});

// Closing the panel ends the call, which releases the microphone.
tester.addEventListener("toggle", ({ newState }) => newState === "closed" && socket?.close());
