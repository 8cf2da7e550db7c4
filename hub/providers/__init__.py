"""AI providers behind vendor-neutral STT, TTS, LLM, realtime and embeddings interfaces.

`base.AiProvider` is the entry point, and `registry.VENDORS` lists its subclasses. Each vendor has one
package, with those of these modules that it needs:

- `provider`: its `ProviderInfo`, the credential check and the model listing.
- `client`: its URLs and request headers. `auth` signs requests or obtains tokens.
- `stt`, `tts`, `llm`, `realtime`, `embeddings`: its implementation of the interface module of the same name.
- `stt_options`, `realtime_options`: the vendor-specific settings that an admin can edit.
- `errors`: the mapping from its error responses to messages for the admin.
- `http_api`, `sdk`: its HTTP endpoints, called directly or through its SDK (see `vendor_sdks`).

All methods block, so they work in a thread, a job or a greenlet. All audio is 8 kHz mu-law.
"""
