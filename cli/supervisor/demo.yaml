# The demo tenant: a made-up shop, served by the built-in provider alone.
tenant: demo
name: Maple Street Bikes

providers:
  - name: builtin
    vendor: builtin
    scopes: [stt, realtime_stt, tts, text]

call_transcription:
  provider: builtin
  allow_in_self_care: true
  summary: {generation: on_demand, provider: builtin}
voicemail_transcription: {enabled: true, provider: builtin}
text_to_speech: {enabled: true, provider: builtin}

agents:
  - slug: reception
    name: Reception
    number: "700"
    language: en
    greeting: Hello, I'm an AI assistant. You've reached Maple Street Bikes. How can I help?
    # The built-in model ignores the prompt. It is here for when you choose another provider.
    prompt: >-
      You answer the phone for Maple Street Bikes, a bicycle shop. Search the knowledge base before you
      answer, and answer in one or two short sentences. If it has no answer, say so and offer a person.
    cascade:
      stt:
        provider: builtin
        # Words to listen for. A telephone line leaves little to tell "bike" from "bite".
        options: >-
          {"prompt": "bike, bicycle, electric, mountain, road, kids, children, helmet, lock, light, tire,
          puncture, brake, gear, chain, wheel, frame, battery, shop, store, open, close, hours, weekend,
          holiday, Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday, address, street,
          directions, park, parking, email, website, test ride, deliver, delivery, shipping, postage, collect,
          track, parcel, package, order, return, refund, exchange, pay, card, cash, phone, warranty,
          guarantee, price, cost, cheap, cheapest, gift, voucher, discount, offer, student, repair, fix,
          service, rent, hire, used, trade, sales, support, person, human, complaint, damaged, broken, wrong,
          charged, cancel, buy, sell, take, send, sent, ship, sale, stock, size, money, paid, renting,
          workshop, mechanic, pedal, online, missing, arrived, delivered, talk, speak, call, transfer, place,
          closed, cheers, financing,
          goodbye, bye"}
      llm: {provider: builtin}
      tts: {provider: builtin, voice: ljspeech}
    fallback: {timeout_seconds: 10}  # the models share this machine with whatever else it runs
    keypad: {enabled: true}
    knowledge: {articles: 4}
    transfers:
      - name: transfer_to_sales
        number: "201"
        when: >-
          The caller wants to buy a bike.
          The caller wants to order a new bicycle.
          The caller wants to place an order by phone.
          The caller is interested in placing a new order.
          The caller has chosen one and will take it.
          The caller is ready to make a purchase.
          The caller has decided, and wants to go ahead with buying it.
          The caller would like to order a bike now.
          The caller wants to buy a road, mountain or electric bike.
          The caller wants a fleet of bikes for a company, school or club.
          The caller needs a quote for a business or bulk order.
      - name: transfer_to_support
        number: "202"
        when: >-
          The caller has a problem with an order.
          The caller's order has not arrived.
          The caller ordered a bike weeks ago and is still waiting.
          The caller's package is lost or missing.
          The caller's bike arrived broken or damaged.
          The caller's new bike is faulty and does not work.
          The caller opened the box, and something was cracked or missing.
          The caller bought a bike here recently, and it has already failed.
          The caller received the wrong item.
          The caller's delivery has parts missing.
          The caller was charged twice, or the wrong amount.
          The caller sees a duplicate or unexpected charge on the bill.
          The caller had too much money taken from a card or account.
          The caller was sent a different colour, size or model than was ordered.
          The caller's parcel came crushed, and the bike is scratched, bent or dented.
          The caller is still waiting for a refund.
          The caller wants to cancel or change an order.
          The caller wants to make a complaint.
          The caller is unhappy with a purchase.
          The caller needs customer service or technical support.
    checks:
      - name: Opening hours
        messages: ["When are you open?"]
        says: [Monday to Friday]
        calls: [search_knowledge]
      - name: Buying a bike
        messages: [I would like to buy a bike.]
        transfers_to: "201"
      - name: Goodbye
        messages: ["That is all, goodbye."]
        ends: true

  - slug: sales
    name: Sales desk
    number: "201"
    greeting: This is an AI assistant, standing in for the people in sales. Your transfer worked.
    cascade: &stand-in
      stt: {provider: builtin}
      llm: {provider: builtin}
      tts: {provider: builtin, voice: john}

  - slug: support
    name: Support desk
    number: "202"
    greeting: This is an AI assistant, standing in for the people in support. Your transfer worked.
    cascade: *stand-in

# Questions at the start of a paragraph help the search, and are not read out.
knowledge:
  - directory: Visiting
    title: Opening hours
    text: >-
      What are your opening hours? When do you open? What time do you close? Are you open today?
      Are you open at the weekend, on Sundays or on holidays? How late are you open in the evening?
      How early can I come in the morning?
      Which days are you closed? Can I stop by on a Tuesday, Wednesday or Thursday? When do you shut? What is
      the earliest or latest time to visit?
      We're open Monday to Friday from 9 am to 6 pm. On Saturday we're open from 10 am to 4 pm.
      We're closed on Sundays and public holidays.
  - directory: Visiting
    title: Address
    text: >-
      What is your address? Where are you located? Where is the shop? How do I get there?
      How do I find your store? Can you give me directions? What part of town are you in?
      Which way is it to the shop? Which street are you on? Where are you based? Which bus goes there?
      You'll find us at 12 Maple Street, opposite the library. The number 4 bus stops outside.
  - directory: Visiting
    title: Parking
    text: >-
      Where can I park? Do you have a car park? Where do I leave my car if I drive?
      Are there parking spaces nearby? Is parking free?
      Customers park for free behind the shop. There's a bike rack by the door too.
  - directory: Visiting
    title: Contact
    text: >-
      What is your email address? Do you have a website? How can I contact you?
      Are you online? Where can I write to you?
      Our website is example.com. You can email us at shop@example.com.
  - directory: Visiting
    title: Test rides
    text: >-
      Can I try a bike before I buy it? Can I book a test ride?
      Can I take one for a spin, to see how it feels?
      Can I have a go on it first? Can I try it out before deciding?
      You can test ride any bike for half an hour, free of charge. Just bring a photo ID.
  - directory: Orders
    title: Delivery
    text: |-
      Do you deliver? How long does shipping take? How much does delivery cost? When would my order arrive?
      Can you send a bike to my home? Is there a charge for postage? How soon can I get it?
      How many days does it take? Can you bring it to my door? What is the delivery fee?
      When do you dispatch?
      We deliver in 3 to 5 working days. Shipping costs $6, and is free on orders over $50.

      Do you ship abroad? Do you deliver overseas, to other countries?
      We only deliver within the country, and don't ship internationally.
  - directory: Orders
    title: Collection
    text: >-
      Do you do click and collect? Can I order online and pick it up myself?
      Can I collect my order from the store?
      You can order online and collect from the shop. It's ready the next working day.
  - directory: Orders
    title: Order tracking
    text: >-
      How do I track my order? Where is my package?
      Can I follow my parcel? Is there a tracking number?
      We email you a tracking link when your parcel leaves us. If it's late, ask me for support.
  - directory: Orders
    title: Returns
    text: >-
      What is your return policy? Can I get a refund? Can I send it back or exchange it?
      Can I get my money back if I change my mind? What if I don't like it? Can I swap it for another size?
      Can I bring it back if it doesn't fit or suit me? How long do I have to return it?
      You can return anything unused within 30 days, for a full refund or an exchange.
      Please keep your receipt.
  - directory: Orders
    title: Payment
    text: |-
      How can I pay? Which payment methods do you accept? Do you take credit or debit cards?
      Can I use Visa, Mastercard or American Express? Can I pay contactless, with my phone?
      We take cash, all major cards, PayPal, Apple Pay and Google Pay.

      Can I pay in monthly instalments? Do you offer financing or a payment plan?
      Can I split the cost into smaller payments?
      On bikes over $500, you can spread the cost over 12 months, with no interest.
  - directory: Orders
    title: Warranty
    text: >-
      Is there a warranty? How long is the guarantee? What does the warranty cover?
      Am I covered if something breaks later?
      Is the frame guaranteed? What if a part fails?
      Every new bike has a warranty. It covers the frame for 5 years, and the parts for 2 years.
  - directory: Products
    title: Bikes and prices
    text: >-
      What do you sell? What kinds of bicycles do you have? How much does a bike cost? What are your prices?
      Do you stock road, mountain or commuter bikes? Which is the cheapest?
      What is the price of a new bicycle? How expensive are they? Which brands and models do you carry?
      We sell city, mountain, road and electric bikes. City bikes start at $399, mountain bikes at $649,
      and road bikes at $899.
  - directory: Products
    title: Electric bikes
    text: >-
      Do you sell e-bikes? How much is an electric bike? How far does the battery last?
      What is their range? Do you have bikes with a motor or pedal assist?
      Our electric bikes start at $1,499. They go about 50 miles on one charge.
  - directory: Products
    title: Children's bikes
    text: >-
      Do you have bikes for kids? Do you have a bike for my son or daughter?
      Is there something for a six year old child?
      Do you have small bikes for a toddler, a young boy or girl, or a grandchild?
      Children's bikes start at $149. We have sizes for ages 3 to 12.
  - directory: Products
    title: Accessories
    text: >-
      Do you sell helmets, locks or lights? Do you have spare parts or cycling gear?
      Do you stock accessories, such as pumps, inner tubes, bags or lamps?
      Helmets start at $35, locks at $20, and lights at $15. We also stock tires, tubes, pumps and bags.
  - directory: Products
    title: Gift cards
    text: >-
      Do you sell gift cards? Can I get a voucher as a present?
      Do you have gift certificates or tokens for a birthday? Do vouchers expire?
      We sell gift cards for any amount from $10. They never expire.
  - directory: Products
    title: Discounts
    text: >-
      Do you have any special offers or deals? Is there a discount for students or pensioners?
      Is anything on sale?
      Are there any promotions? Do retired people pay less? Can I get a reduction, or money off?
      Students and seniors get 10% off. Last year's models are 20% off.
  - directory: Workshop
    title: Repairs
    text: >-
      Do you do repairs? Can you fix my bike? Can you mend a flat tire or a puncture?
      Can a mechanic look at my brakes, gears, chain or wheel? How much is a service or a tune-up?
      Do you service bikes from other shops?
      Can you adjust or replace a part that is worn, loose or noisy? Can I book my bike in for servicing?
      Our workshop repairs any make of bike, so just bring it in. A flat tire costs $15, and a full
      service costs $79.
  - directory: Workshop
    title: Rentals
    text: >-
      Can I rent a bike? Do you hire out bikes? Can I borrow one for a few days?
      What is the daily rate for bicycle hire?
      You can rent a bike for $25 a day. That includes a helmet and a lock.
  - directory: Workshop
    title: Used bikes
    text: >-
      Do you sell second-hand bikes? Do you take trade-ins? Would you buy my old bike?
      Do you have pre-owned or refurbished bicycles? Can I part-exchange mine?
      We buy and sell used bikes. Bring yours in, and we'll value it while you wait.
