import pytest

from hub.text.ai_disclosure import has_ai_disclosure
from hub.text.languages import LANGUAGES


@pytest.mark.parametrize(
    "greeting",
    [
        *(language.greeting for language in LANGUAGES.values()),
        "Good day, I am an AI assistant…",
        "You are speaking with an AI assistant",
        "This is artificial intelligence speaking",
        "Hi, I'm an AI.",
        "AI here.",
        "Thanks for calling Acme. I'm Acme's A.I. receptionist. How can I help?",
        "Welcome to AI Solutions, you are speaking with our AI Assistant.",
        "Hello, how are you? I'm the AI that answers Acme's phone.",
        "You're talking to AI.",
        "hello, i am an ai assistant",
        "This is an AI-powered assistant.",
        "This is Acme's AI Voice Agent.",
        "This is an AI-Powered Phone Assistant.",
        "I'm Acme's Voice AI.",
        "You are speaking to AI Assistant Mia.",
        "Hier ist der KI-Sprachassistent von Acme.",
        "Hier ist die Telefon-KI von Acme.",
        "I'm an AI-powered technical support agent.",
        "I'm the AI Voice Bot for Acme.",
        "Welcome to Acme AI Phone Assistant.",
        "Thanks for calling Acme's AI Voice Line.",
        "You are connected to AI Assistant Mia.",
        "Hier ist der KI-Telefonbot von Acme.",
        "Dzień dobry, to AI Asystent firmy Acme.",
        "Soy el Asistente Telefónico IA de Acme.",
        "Dzień dobry, mówi sztuczna inteligencja.",
        "Rozmawiasz z asystentem AI.",
        "مرحبا، أنا مساعد ذكاء اصطناعي",
        "أَنَا مُسَاعِدُ الذَّكَاءِ الاصْطِنَاعِيِّ",
        "Hier spricht eine künstliche Intelligenz.",
        "Hallo, ich bin die KI von Acme.",
        "Bonjour, je suis l'IA d'Acme.",
        "Vous parlez à une intelligence artificielle.",
        "Hola, soy la IA de Acme.",
    ],
)
def test_disclosure_is_detected(greeting):
    assert has_ai_disclosure(greeting)


@pytest.mark.parametrize(
    "greeting",
    [
        "Hello, I am your assistant.",
        "I am a virtual assistant.",
        "This is an automatic system.",
        "Hi, I'm a bot.",
        "Welcome to AI Solutions. How can I help?",
        "Thank you for calling Acme AI.",
        "Acme AI, good morning.",
        "Thanks for calling AI Partners.",
        "Welcome to Artificial Intelligence Labs.",
        "Welcome to Acme.ai, how can I help?",
        "Welcome to OpenAI.",
        "We sell AI software.",
        "Hello, we sell AI cameras.",
        "We build AI assistants.",
        "Welcome to AI Phone Repairs, I am a virtual assistant.",
        "AI Loudspeakers, how can I help?",
        "Hier ist die KI-Marketingagentur Schmidt.",
        "Thank you for calling AI Voice Labs.",
        "Thank you for calling AI Agents.",
        "Thanks for calling Telefonica AI.",
        "I am not an AI.",
        "Ich bin keine KI.",
        "Witamy w AI Solutions.",
        "Bonjour, j'ai une question pour vous.",
        "Thai Air, the main desk.",
        "What is your order number? By the way, I am an AI.",
        "We are open from nine to five. " * 4 + "I am an AI.",
        "",
    ],
)
def test_a_greeting_without_a_disclosure_is_rejected(greeting):
    assert not has_ai_disclosure(greeting)
