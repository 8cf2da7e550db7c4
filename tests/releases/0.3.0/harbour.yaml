# Credentials and default values are left out. Applying this file keeps the saved credentials.
tenant: harbour
name: Harbour Dental
timezone: Europe/Dublin
language: en
country: ''
embeddings:
  provider: ''
  model: ''
ai_disclosure: true
transcribe_internal_calls: false
call_transcription:
  provider: ''
  model: ''
  language: ''
  prompt: ''
  summary:
    generation: disabled
    provider: ''
    model: ''
    prompt: 'Write a short summary of the call: why the caller rang, what was agreed, and what is left to do.'
  allow_in_self_care: false
  disable_on_demand: false
  disable_automatic: false
voicemail_transcription:
  provider: ''
  model: ''
  language: ''
  prompt: ''
  enabled: false
  by_default: true
text_to_speech:
  enabled: false
  provider: ''
  model: ''
limits:
  concurrent_calls: null
  monthly_spending: null
prices: []
retention:
  audio_days: null
  voicemail_days: null
  sip_trace_days: null
  call_days: null
  keep_open_tickets: false
providers:
  - name: voice
    vendor: openai
    scopes:
      - sts
agents:
  - slug: desk
    name: Front desk
    number: '700'
    prompt: You book visits.
    greeting: Harbour Dental, AI assistant speaking.
    realtime:
      provider: voice
trunks:
  - name: pbx
    addresses:
      - 192.0.2.10
extensions:
  - number: '201'
    name: Reception
dids:
  - number: '+35315550100'
    agent: desk
knowledge:
  - title: Prices
    text: A check-up costs €60.
