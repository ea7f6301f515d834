use_default_settings: true

server:
  # SEARXNG_SECRET supplies the secret key. The limiter would refuse Sleuth as a bot.
  limiter: false
  public_instance: false

search:
  formats: [html, json]
