// rulehook plugin, format 1. It passes OpenCode's events to `rulehook hook`.
// `rulehook sync` writes this file anew, so edit the rules and not this.

import { spawn } from "node:child_process";

/** Whether tool calls are refused when rulehook is missing or fails. */
const STRICT = false;
const HINT = "{hint}";
const HEADLESS = process.argv.includes("run");
const HOOK_TIMEOUT = 35 * 60 * 1000;

/** @typedef {{ decision?: "deny", reason?: string, command?: string, context?: string, notice?: string }} Answer */
/** @typedef {{ tool: string, sessionID: string, callID: string, args?: object }} Call */

// This state is outside the plugin, because `opencode run` loads that anew for a turn that follows a refused stop.

/** The directory of each main session. @type {Map<string, string>} */
const sessions = new Map();
/** The fields that name each subagent's session in a payload. @type {Map<string, object>} */
const subagents = new Map();
/** The agent and model of each unfinished turn. @type {Map<string, object>} */
const turns = new Map();
/** Context from before each running call, which can only be sent with its result. @type {Map<string, string>} */
const running = new Map();
/** @type {Set<string>} */ const warned = new Set();
/** @type {Set<Promise<void>>} */ const pending = new Set();

/** @type {(payload: object, cwd: string) => Promise<Answer>} */
function hook(payload, cwd) {
  return new Promise((resolve, reject) => {
    // On Windows, npm installs a script that only a shell can start.
    const child = spawn("rulehook", ["hook"], { cwd, shell: process.platform === "win32", timeout: HOOK_TIMEOUT });
    const output = { stdout: "", stderr: "" };
    child.on("error", () => reject(new Error(HINT)));
    child.stdout.on("data", (data) => (output.stdout += data));
    child.stderr.on("data", (data) => (output.stderr += data));
    child.on("close", (code) => (code === 0 ? resolve(output.stdout) : reject(new Error(output.stderr || HINT))));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  }).then((text) => JSON.parse(text || "{}"));
}

/** @type {(input: { client: any, directory: string }) => Promise<object>} */
export const Rulehook = async ({ client, directory }) => {
  // OpenCode loads the user's copy and then the project's. Only the first one acts.
  const loaded = Symbol.for("rulehook");
  if (client[loaded]) return {};
  client[loaded] = true;

  /** @type {string[]} */ let servers = [];
  let hasQuit = false;

  /** @type {(message: string) => void} */
  function tell(message) {
    if (HEADLESS) console.error(message);
    else client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  }

  /** @type {(event: string, session: string, fields?: object) => Promise<Answer>} */
  async function send(event, session, fields) {
    const common = { opencode_plugin: 1, hook_event_name: event, session_id: session, cwd: directory };
    const payload = { ...common, ...subagents.get(session), ...fields };
    try {
      const answer = await hook(payload, directory);
      if (answer.notice) tell(answer.notice);
      return answer;
    } catch (error) {
      const reason = error instanceof Error ? error.message : String(error);
      if (!warned.has(payload.session_id)) tell(reason);
      warned.add(payload.session_id);
      return STRICT && event === "PreToolUse" ? { decision: "deny", reason } : {};
    }
  }

  /** @type {(call: Call, args?: object) => object} */
  function describe(call, args) {
    return { tool_name: call.tool, tool_input: args, tool_use_id: call.callID, mcp_servers: servers };
  }

  /** @type {(id: string, agent?: string) => Promise<Answer>} */
  async function start(id, agent) {
    const parent = (await client.session.get({ path: { id } })).data?.parentID;
    if (!parent) {
      sessions.set(id, directory);
      return send("SessionStart", id, { source: "startup" });
    }
    subagents.set(id, { session_id: parent, ...subagents.get(parent), agent_id: id, agent_type: agent });
    return send("SubagentStart", id);
  }

  /** OpenCode can't be held at a stop, so a refusal starts a new turn. @type {(id: string) => Promise<void>} */
  async function stop(id) {
    const turn = turns.get(id);
    if (!turns.delete(id) || subagents.has(id)) return;
    const last = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data?.at(-1)?.info;
    const interrupted = last !== undefined && (Boolean(last.error) || !last.finish || last.finish === "tool-calls");
    const answer = await send("Stop", id, { interrupted });
    if (!answer.decision || hasQuit) return;
    if (HEADLESS) tell(answer.reason ?? "");
    await client.session.prompt({ path: { id }, body: { ...turn, parts: [{ type: "text", text: answer.reason }] } });
    await stop(id);
  }

  /** @type {(event: { type: string, properties: any }) => Promise<void>} */
  async function observe({ type, properties: { sessionID, part } }) {
    if (type === "session.idle") {
      await stop(sessionID);
    } else if (part?.state?.status === "error" && running.delete(part.callID)) {
      const { input, error } = part.state;
      await send("PostToolUseFailure", part.sessionID, { ...describe(part, input), error });
    }
  }

  return {
    /** @type {(config: { mcp?: object }) => Promise<void>} */
    async config(config) {
      servers = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"));
    },

    /** @type {(input: { sessionID: string }, output: { message: any, parts: any[] }) => Promise<void>} */
    async "chat.message"({ sessionID }, { message, parts }) {
      const opening = sessions.has(sessionID) || subagents.has(sessionID) ? {} : await start(sessionID, message.agent);
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
      const answer = await send("UserPromptSubmit", sessionID, { prompt: prompt.join("\n") });
      if (answer.decision) {
        tell(answer.reason ?? "");
        throw new Error(answer.reason);
      }
      turns.set(sessionID, { agent: message.agent, model: message.model });
      const text = [opening.context, answer.context].filter(Boolean).join("\n\n");
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}r`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    /** @type {(call: Call, output: { args: { command?: string } }) => Promise<void>} */
    async "tool.execute.before"(call, { args }) {
      const answer = await send("PreToolUse", call.sessionID, describe(call, args));
      if (answer.decision) throw new Error(answer.reason);
      if (answer.command !== undefined) args.command = answer.command;
      running.set(call.callID, answer.context ?? "");
    },

    /** @type {(call: Call, result?: { output?: string, content?: object[] }) => Promise<void>} */
    async "tool.execute.after"(call, result = {}) {
      const earlier = running.get(call.callID);
      running.delete(call.callID);
      const fields = { ...describe(call, call.args), tool_response: result.output ?? result.content };
      const answer = await send("PostToolUse", call.sessionID, fields);
      const text = [earlier, answer.context].filter(Boolean).join("\n\n");
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output = `${result.output ?? ""}\n\n${text}`;
    },

    /** @type {(input: { sessionID: string }) => Promise<void>} */
    async "experimental.session.compacting"({ sessionID }) {
      await send("PreCompact", sessionID);
    },

    /** @type {(input: { event: { type: string, properties: any } }) => Promise<void>} */
    async event({ event }) {
      const task = observe(event).catch((error) => tell(`rulehook: ${error}`));
      pending.add(task);
      await task;
      pending.delete(task);
    },

    async dispose() {
      // A person who quits wants no further turn, while a headless run must wait for its gate.
      hasQuit = !HEADLESS;
      if (HEADLESS) while (pending.size > 0) await Promise.all(pending);
      for (const [id, home] of sessions) {
        if (home === directory && sessions.delete(id)) await send("SessionEnd", id);
      }
    },
  };
};
