"""How calls ended. The frames are those of the agents that scripts/install-agents installs."""

import json

import pytest

from briefgate.governor.events import CallResult, ToolCall
from tests.workspace.paths.project import AGENTS, finder

LINT = '{"command": "make lint"}'
SCRIPT = "Script completed\nWall time 0.1 seconds\nOutput:\n\n"
RUN = 'await tools.exec_command({cmd: "make lint"})'
PASSED, FAILED, UNKNOWN = (0, False), (3, True), (None, False)


def ending(agent, tool, output, arguments=LINT, is_error=False):
    result = CallResult.read(ToolCall(tool, arguments, finder(agent)), output, is_error)
    return result.exit_status, result.failed


def chunk(status, output=""):
    fields = {"chunk_id": "4b", "wall_time_seconds": 6e-06, "exit_code": status, "output": output}
    return json.dumps(fields, separators=(",", ":"))


def cline(status, output):
    error = {"error": f"Command exited with code {status}"} if status else {}
    fields = {"query": "make lint", "result": output, **error, "success": not status}
    return json.dumps([fields], separators=(",", ":"))


FRAMES = {
    ("codex", "exec_command"): (
        "Chunk ID: 2c\nWall time: 0.1 seconds\nProcess exited with code {}\nOutput:\n{}".format
    ),
    ("codex", "shell_command"): "Exit code: {}\nWall time: 0.1 seconds\nOutput:\n{}".format,
    ("codex", "shell"): lambda status, output: json.dumps(
        {"output": output, "metadata": {"exit_code": status}}, separators=(",", ":")
    ),
    ("codex", "exec"): lambda status, output: SCRIPT + chunk(status, output),
    ("qwen", "run_shell_command"): (
        "Command: x\nOutput: {1}\nError: (none)\nExit Code: {0}\nSignal: (none)\nProcess".format
    ),
    ("cline", "run_commands"): cline,
    ("mini", "bash"): lambda status, output: json.dumps({"returncode": status, "output": output}),
}


@pytest.mark.parametrize(("agent", "tool"), FRAMES)
def test_the_status_is_the_frames_whatever_the_output_says(agent, tool):
    frame, arguments = FRAMES[agent, tool], f"text({RUN})" if tool == "exec" else LINT
    assert ending(agent, tool, frame(0, frame(3, "")), arguments) == PASSED
    assert ending(agent, tool, frame(3, frame(0, "")), arguments) == FAILED
    assert AGENTS.named(agent).reports_status


def test_claude_code_marks_a_failure_as_an_error():
    assert ending("claude", "Bash", "Exit code 3\nout", is_error=True) == FAILED
    assert ending("claude", "Bash", "Exit code 3\nout") == PASSED
    assert ending("claude", "Bash", "Exit code 0", is_error=True) == (None, True)
    assert ending("claude", "Edit", "<tool_use_error>No.", is_error=True) == (None, True)
    moved = (
        "Command did not complete within its 1s timeout and was moved to the background (ID: b8)"
    )
    assert ending("claude", "Bash", moved) == UNKNOWN


@pytest.mark.parametrize("last", ["grep x README.md", "git -C . diff --stat", "[ -f x ]"])
def test_claude_code_shows_no_failure_of_a_line_that_ends_in_a_comparison(last):
    assert ending("claude", "Bash", "", json.dumps({"command": f"make lint && {last}"})) == UNKNOWN


@pytest.mark.parametrize(
    ("script", "printed", "expected"),
    [
        (f"const r = {RUN}; text(JSON.stringify(r));", [0], PASSED),
        (f"text({RUN}); text({RUN})", [0, 3], FAILED),
        (f"text(await tools.apply_patch('')); text({RUN})", [0], PASSED),
        (f"const r = {RUN}; text(r.output)", [0], UNKNOWN),
        (f"{RUN}; text('{chunk(0)}')", [0], UNKNOWN),
        (f"{RUN}; text({RUN})", [0], UNKNOWN),
    ],
)
def test_a_script_shows_a_status_only_by_printing_whole_results(script, printed, expected):
    assert ending("codex", "exec", SCRIPT + "\n".join(map(chunk, printed)), script) == expected


@pytest.mark.parametrize(
    ("agent", "tool", "output"),
    [
        ("codex", "apply_patch", "apply_patch verification failed: Failed to find expected lines"),
        ("codex", "exec", "Script failed\nWall time 0.0 seconds\nOutput:\n"),
        ("opencode", "edit", "Could not find oldString in the file."),
        ("opencode", "write", "The user rejected permission to use this specific tool call."),
        ("qwen", "edit", "File /a/b.md has not been read in this session."),
        ("cline", "editor", '{"query":"edit:a","result":"","error":"No.","success":false}'),
    ],
)
def test_an_edit_that_failed(agent, tool, output):
    assert ending(agent, tool, output, "text(await tools.apply_patch(''))") == (None, True)
    assert ending(agent, tool, "Done.") == UNKNOWN


@pytest.mark.parametrize("agent", ["opencode", "general"])
def test_an_agent_without_a_known_frame_reports_no_status(agent):
    assert ending(agent, "bash", "Exit code: 0\n") == UNKNOWN
    assert not AGENTS.named(agent).reports_status
