# For scripts/quickstart, which gives the base URL.
models:
  default:
    name: qwen3.5-4b
    # A CPU can take minutes to read a prompt.
    timeouts: {idle: 15m}
