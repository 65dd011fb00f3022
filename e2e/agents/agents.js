// How each agent is pointed at the gateway and given its task. docs/clients.md shows the same settings.
//
// An agent has:
//   format    the format that it speaks
//   program   the script that starts it, below node_modules
//   toolCall  the call, as `weir sim --tool-call` takes it, with which it reads a file
//   setUp     its files below HOME, its environment and its arguments

const madeUpKey = "made-up-key";

const codex = {
  name: "codex",
  format: "responses",
  program: "@openai/codex/bin/codex.js",
  // Its default model is offered a tool that takes JavaScript as free text, and reaches the shell from there.
  // Other formats have no namespaces, so the backup knows the tool by a name that begins with the namespace.
  toolCall: (file) => {
    const script = `text(await tools.exec_command(${JSON.stringify({ cmd: `cat '${file}'` })}))`;
    return `functions__exec=${JSON.stringify({ input: script })}`;
  },
  setUp: (gateway, prompt) => ({
    files: {
      ".codex/config.toml": `model_provider = "weir"

[model_providers.weir]
name = "Weir"
base_url = "${gateway}/v1"
env_key = "OPENAI_API_KEY"
`,
    },
    env: { OPENAI_API_KEY: madeUpKey },
    args: ["exec", "--skip-git-repo-check", prompt],
  }),
};

const claude = {
  name: "claude",
  format: "messages",
  // The package's own launcher for an installation whose scripts were not run.
  program: "@anthropic-ai/claude-code/cli-wrapper.cjs",
  toolCall: (file) => `Read=${JSON.stringify({ file_path: file })}`,
  setUp: (gateway, prompt) => ({
    files: {},
    env: { ANTHROPIC_BASE_URL: gateway, ANTHROPIC_API_KEY: madeUpKey },
    args: ["--print", prompt],
  }),
};

const gemini = {
  name: "gemini",
  format: "gemini",
  program: "@google/gemini-cli/bundle/gemini.js",
  toolCall: (file) => `read_file=${JSON.stringify({ file_path: file })}`,
  setUp: (gateway, prompt) => ({
    files: { ".gemini/settings.json": JSON.stringify({ security: { auth: { selectedType: "gemini-api-key" } } }) },
    // With nobody to ask, it has to be told that the scratch folder is trusted.
    env: { GOOGLE_GEMINI_BASE_URL: gateway, GEMINI_API_KEY: madeUpKey, GEMINI_CLI_TRUST_WORKSPACE: "true" },
    args: ["--prompt", prompt],
  }),
};

export const agents = [codex, claude, gemini];
