// An audio worklet that resamples between the browser's rate and 8 kHz PCM, in 20 ms frames.

const PHASE_INCREMENT = 8000 / sampleRate;
const FRAME_SAMPLES = 160;
const PREBUFFER_SAMPLES = 3 * FRAME_SAMPLES; // Buffered before playback starts, or resumes after an underrun.
const MAX_BUFFER_SAMPLES = 25 * FRAME_SAMPLES; // A longer jitter buffer only adds latency.

registerProcessor("resampler", class extends AudioWorkletProcessor {
  phase = 0;
  captureBuffer = [];
  playbackBuffer = [];
  isPlaying = false;
  previousSample = 0;
  nextSample = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => {
      this.playbackBuffer.push(...new Int16Array(data));
      if (this.playbackBuffer.length > MAX_BUFFER_SAMPLES) {
        this.playbackBuffer.splice(0, this.playbackBuffer.length - PREBUFFER_SAMPLES);
      }
    };
  }

  process([[microphone]], [[speaker]]) {
    for (let i = 0; i < speaker.length; i++) {
      this.phase += PHASE_INCREMENT;
      if (this.phase >= 1) {
        this.phase -= 1;
        this.captureSample(microphone?.[i] ?? 0);
        this.isPlaying = this.playbackBuffer.length >= (this.isPlaying ? 1 : PREBUFFER_SAMPLES);
        this.previousSample = this.nextSample;
        this.nextSample = this.isPlaying ? this.playbackBuffer.shift() / 32768 : 0;
      }
      speaker[i] = this.previousSample + (this.nextSample - this.previousSample) * this.phase;
    }
    return true;
  }

  captureSample(sample) {
    this.captureBuffer.push(Math.max(-1, Math.min(1, sample)) * 32767);
    if (this.captureBuffer.length === FRAME_SAMPLES) {
      this.port.postMessage(Int16Array.from(this.captureBuffer.splice(0)).buffer);
    }
  }
});
