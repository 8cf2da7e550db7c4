# By ISO 639-1 code. The translations are model-written.
en:
  name: English
  disclosure: Hello, I am an AI assistant.
  offer_of_help: How can I help you?
  idle_prompt: Are you still there?
  tool_failure_apology: Sorry, I could not find that out. Is there anything else I can help with?
ar:
  name: Arabic
  disclosure: مرحباً، أنا مساعد يعمل بالذكاء الاصطناعي.
  offer_of_help: كيف يمكنني مساعدتك؟
  idle_prompt: هل ما زلت معي؟
  tool_failure_apology: عذراً، لم أتمكن من معرفة ذلك. هل يمكنني مساعدتك في شيء آخر؟
zh:
  name: Chinese
  disclosure: 您好，我是人工智能助手。
  offer_of_help: 请问有什么可以帮您？
  idle_prompt: 请问您还在吗？
  tool_failure_apology: 抱歉，我没能查到。还有其他可以帮您的吗？
cs:
  name: Czech
  disclosure: Dobrý den, jsem asistent s umělou inteligencí.
  offer_of_help: Jak vám mohu pomoci?
  idle_prompt: Jste tam ještě?
  tool_failure_apology: Omlouvám se, to se mi nepodařilo zjistit. Mohu pomoci s něčím jiným?
nl:
  name: Dutch
  disclosure: Goedendag, ik ben een AI-assistent.
  offer_of_help: Waarmee kan ik u helpen?
  idle_prompt: Bent u er nog?
  tool_failure_apology: Sorry, dat kon ik niet achterhalen. Kan ik u ergens anders mee helpen?
fr:
  name: French
  disclosure: Bonjour, je suis un assistant IA.
  offer_of_help: Comment puis-je vous aider ?
  idle_prompt: Êtes-vous toujours là ?
  tool_failure_apology: Désolé, je n'ai pas trouvé cette information. Puis-je vous aider pour autre chose ?
de:
  name: German
  disclosure: Guten Tag, ich bin ein KI-Assistent.
  offer_of_help: Wie kann ich Ihnen helfen?
  idle_prompt: Sind Sie noch da?
  tool_failure_apology: Das konnte ich leider nicht herausfinden. Kann ich Ihnen sonst noch helfen?
hi:
  name: Hindi
  disclosure: नमस्ते, मैं एक एआई सहायक हूँ।
  offer_of_help: बताइए, आपको क्या मदद चाहिए?
  idle_prompt: क्या आप अभी भी लाइन पर हैं?
  tool_failure_apology: माफ़ कीजिए, यह जानकारी नहीं मिल सकी। क्या आपको कोई और मदद चाहिए?
it:
  name: Italian
  disclosure: Buongiorno, sono un assistente di intelligenza artificiale.
  offer_of_help: Come posso aiutarla?
  idle_prompt: È ancora in linea?
  tool_failure_apology: Mi dispiace, non ho trovato questa informazione. Posso aiutarla in altro modo?
ja:
  name: Japanese
  disclosure: こんにちは、AIアシスタントです。
  offer_of_help: ご用件をお聞かせください。
  idle_prompt: もしもし、聞こえていますか？
  tool_failure_apology: 申し訳ございません、確認できませんでした。ほかにご用件はございますか？
pl:
  name: Polish
  disclosure: Dzień dobry, jestem asystentem AI.
  offer_of_help: W czym mogę pomóc?
  idle_prompt: Czy nadal się słyszymy?
  tool_failure_apology: Przepraszam, nie udało mi się tego ustalić. Czy mogę pomóc w czymś jeszcze?
pt:
  name: Portuguese
  disclosure: Olá, sou um assistente de inteligência artificial.
  offer_of_help: Como posso ajudar?
  idle_prompt: Ainda está aí?
  tool_failure_apology: Desculpe, não consegui obter essa informação. Posso ajudar em mais alguma coisa?
es:
  name: Spanish
  disclosure: Hola, soy un asistente de inteligencia artificial.
  offer_of_help: ¿En qué puedo ayudarle?
  idle_prompt: ¿Sigue ahí?
  tool_failure_apology: Lo siento, no he podido averiguarlo. ¿Puedo ayudarle en algo más?
sv:
  name: Swedish
  disclosure: Hej, jag är en AI-assistent.
  offer_of_help: Hur kan jag hjälpa dig?
  idle_prompt: Är du kvar?
  tool_failure_apology: Tyvärr kunde jag inte ta reda på det. Kan jag hjälpa till med något annat?
tr:
  name: Turkish
  disclosure: Merhaba, ben bir yapay zekâ asistanıyım.
  offer_of_help: Size nasıl yardımcı olabilirim?
  idle_prompt: Hâlâ hatta mısınız?
  tool_failure_apology: Üzgünüm, bunu öğrenemedim. Başka bir konuda yardımcı olabilir miyim?
uk:
  name: Ukrainian
  disclosure: Добрий день, я асистент зі штучним інтелектом.
  offer_of_help: Чим можу допомогти?
  idle_prompt: Ви ще на лінії?
  tool_failure_apology: Вибачте, мені не вдалося це з'ясувати. Чи можу допомогти з чимось іншим?
