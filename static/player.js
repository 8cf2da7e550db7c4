// The recording player: a click on a transcript line or the waveform seeks, and both track playback.

document.addEventListener("click", ({ target, clientX }) => {
  const audio = target.closest(".call")?.querySelector("audio");
  if (!audio || target.closest("details") || !getSelection().isCollapsed) return;
  const timedElement = target.closest("[data-at]");
  const waveform = target.closest(".waveform");
  if (timedElement) {
    audio.currentTime = timedElement.dataset.at;
  } else if (waveform) {
    const { left, width } = waveform.getBoundingClientRect();
    audio.currentTime = ((clientX - left) / width) * waveform.dataset.seconds;
  } else {
    return;
  }
  audio.play().catch(() => {}); // Rejects if paused before playback starts.
});

// Neither of these events bubbles, so they are handled in the capture phase.
document.addEventListener("timeupdate", ({ target: audio }) => {
  const call = audio.closest(".call");
  if (!call) return;
  const currentTime = audio.currentTime;
  const { seconds } = call.querySelector(".waveform").dataset;
  call.querySelector(".playhead").setAttribute("x", `${(100 * currentTime) / seconds}%`);
  const previousLine = call.querySelector(".playing");
  for (const line of call.querySelectorAll(".utterance")) {
    line.classList.toggle("playing", line.dataset.at - 0.01 <= currentTime && currentTime < line.dataset.until);
  }
  // Scroll to the current line, unless the user has scrolled it out of view.
  const line = call.querySelector(".playing");
  if (line && line !== previousLine && [line, line.previousElementSibling].some(isInViewport)) {
    line.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
}, true);

function isInViewport(element) {
  const bounds = element?.getBoundingClientRect();
  return bounds && bounds.bottom > 0 && bounds.top < innerHeight;
}

document.addEventListener("toggle", ({ target, newState }) => {
  if (newState === "closed") target.querySelector("audio")?.pause();
}, true);
