# The vendor of each stage of a cascade. Models and voices are the vendor's defaults for the language.
# A language's first setup is the recommended one.
Arabic: {language: ar, stt: aws, llm: openai, tts: elevenlabs, speech: "AWS Transcribe, ElevenLabs"}
Arabic · AWS only: {language: ar, stt: aws, llm: openai, tts: aws, speech: "AWS Transcribe, Polly"}
English: {language: en, stt: aws, llm: openai, tts: elevenlabs, speech: "AWS Transcribe, ElevenLabs"}
