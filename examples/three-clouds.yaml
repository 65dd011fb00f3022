# One model at its maker and on three clouds. A call for "claude" goes to the first that is working.
#
#   export ANTHROPIC_API_KEY=...
#   weir serve --config examples/three-clouds.yaml
#
# Each cloud is called with the credentials that its own tools would find. Replace the project and the
# resource with yours, and the prices, in dollars per million tokens, with what you pay.

providers:
  anthropic: {base_url: "https://api.anthropic.com/v1", api_key: "${ANTHROPIC_API_KEY}"}
  bedrock: {cloud: bedrock, region: us-east-1}
  vertex: {cloud: vertex, api: anthropic, project: my-project, region: global}
  foundry: {cloud: azure, base_url: "https://my-resource.services.ai.azure.com/anthropic/v1"}

models:
  at-anthropic:
    provider: anthropic
    name: claude-sonnet-4-5
    price: {input: 3.00, output: 15.00}
  on-bedrock:
    provider: bedrock
    name: us.anthropic.claude-sonnet-4-5-20250929-v1:0 # a regional profile costs a tenth more
    price: {input: 3.30, output: 16.50}
  on-vertex:
    provider: vertex
    name: claude-sonnet-4-5@20250929
    price: {input: 3.00, output: 15.00}
  on-foundry:
    provider: foundry
    name: claude-sonnet-4-5 # the name of your deployment
    price: {input: 3.00, output: 15.00}

routes:
  claude:
    models: [at-anthropic, on-bedrock, on-vertex, on-foundry]
