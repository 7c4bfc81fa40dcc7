# For scripts/quickstart, which gives the base URL.
models:
  default:
    name: smollm2-1.7b
    # Allowed several calls in a reply, this model repeats one until it is cut off.
    body: {temperature: 0, parallel_tool_calls: false, max_tokens: 256}
    timeouts: {idle: 15m}
