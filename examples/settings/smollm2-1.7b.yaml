# For scripts/quickstart, which gives the base URL.
models:
  default:
    name: smollm2-1.7b
    body:
      temperature: 0
      max_tokens: 256
      # Allowed several calls in a reply, this model repeats one until it is cut off.
      parallel_tool_calls: false
      # Its calls start with "<". Left to itself, it is about as likely to reply with a tool's bare name.
      logit_bias: [["<", 3]]
    timeouts: {idle: 15m}
roles:
  # Offered more tools, it mixes up their arguments.
  coder: {tools: [write]}
