"""How to start each client headless against the scripted model, with the project trusted as a user would."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from model import Json

PROMPT = "Run the scripted steps."


@dataclass
class Launch:
    """What a client is started with. Preparing it adds to `env` and writes the client's own settings."""

    home: Path
    project: Path
    url: str
    env: dict[str, str]
    #: Leave the client's approval of tool calls on, so that a headless run refuses them.
    needs_approval: bool

    def write(self, name: str, content: str | Json) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def _claude(launch: Launch) -> list[str]:
    launch.env.update(
        ANTHROPIC_BASE_URL=launch.url,
        ANTHROPIC_API_KEY="dummy",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_AUTOUPDATER="1",
    )
    granted = [] if launch.needs_approval else ["--allowedTools", "Bash,Edit,Write,Read,Agent,Skill"]
    output = ["--verbose", "--output-format", "stream-json"]
    return ["claude", "-p", PROMPT, "--permission-mode", "default", *granted, *output]


def _codex(launch: Launch) -> list[str]:
    launch.env["SCRIPTED_KEY"] = "dummy"
    config = f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "{launch.url}/v1"
        env_key = "SCRIPTED_KEY"
        wire_api = "responses"
        [projects.{json.dumps(str(launch.project))}]
        trust_level = "trusted"
    """
    launch.write(".codex/config.toml", config)
    for hook in _codex_hooks(launch):
        config += f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"'
    launch.write(".codex/config.toml", config)
    return ["codex", "exec", "--sandbox", "danger-full-access", PROMPT]


def _codex_hooks(launch: Launch) -> list[Json]:
    """The entries that `/hooks` would offer for approval."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(launch.project)]}},
    ]
    pipe = subprocess.PIPE
    command = ["codex", "app-server"]
    with subprocess.Popen(command, cwd=launch.project, env=launch.env, stdin=pipe, stdout=pipe) as server:
        assert server.stdin and server.stdout
        server.stdin.write("".join(json.dumps(message) + "\n" for message in messages).encode())
        server.stdin.flush()
        reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
    return list(reply["result"]["data"][0]["hooks"])


def _gemini(launch: Launch) -> list[str]:
    launch.env.update(
        GOOGLE_GEMINI_BASE_URL=launch.url, GEMINI_API_KEY="dummy", GEMINI_CLI_NO_RELAUNCH="true"
    )
    settings = launch.home / ".gemini/settings.json"
    launch.write(
        ".gemini/settings.json",
        {
            **(json.loads(settings.read_bytes()) if settings.exists() else {}),
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        },
    )
    launch.write(".gemini/trustedFolders.json", {str(launch.project): "TRUST_FOLDER"})
    return ["gemini", "-m", "gemini-2.5-pro", *([] if launch.needs_approval else ["--yolo"]), "-p", PROMPT]


def _copilot(launch: Launch) -> list[str]:
    launch.env.update(
        COPILOT_OFFLINE="true",
        COPILOT_PROVIDER_BASE_URL=f"{launch.url}/v1",
        COPILOT_PROVIDER_API_KEY="dummy",
        COPILOT_MODEL="gpt-4.1",
    )
    launch.write(".copilot/config.json", {"trustedFolders": [str(launch.project)]})
    return ["copilot", *([] if launch.needs_approval else ["--allow-all-tools"]), "-p", PROMPT]


def _opencode(launch: Launch) -> list[str]:
    for feature in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS"):
        launch.env[f"OPENCODE_DISABLE_{feature}"] = "1"
    # It tries to install its plugin library before it loads any plugin.
    launch.env.update(npm_config_offline="true", npm_config_fetch_retries="0")
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{launch.url}/v1", "apiKey": "dummy"},
        "models": {"model": {}},
    }
    config = {"provider": {"scripted": provider}, "model": "scripted/model", "snapshot": False}
    launch.write(".config/opencode/opencode.json", config)
    return ["opencode", "run", PROMPT]


def _opencode_server(launch: Launch) -> list[str]:
    """A server that outlives the turn, as under OpenCode's interface. It ends once a file `done` exists."""
    _opencode(launch)
    steps = """
        opencode serve --port 4096 > "$TMPDIR/server" &
        until grep -qs listening "$TMPDIR/server"; do sleep 0.2; done
        opencode run --attach http://127.0.0.1:4096 "$0"
        for _ in $(seq 300); do test -e done || sleep 0.2; done
        kill $!
    """
    return ["sh", "-c", steps, PROMPT]


#: Each prepares a launch and gives its command line.
CLIENTS: dict[str, Callable[[Launch], list[str]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "copilot": _copilot,
    "opencode": _opencode,
    "opencode-server": _opencode_server,
}
