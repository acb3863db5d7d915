import pytest

from briefgate import Director
from briefgate.core.values import Actor
from briefgate.features.director.spec_files import spec_problems
from briefgate.governor.entries import assemble


def goal(director):
    plan = director.get_current_plan()
    return plan["plan_version"], plan["plan_data"]["overall_goal"]


def test_the_latest_change_wins_from_file_or_call(director, spec):
    (spec / "plan.yaml").write_text("overall_goal: File")
    assert goal(director) == (1, "File")
    director.save("plan", {"overall_goal": "Call"})
    assert goal(director) == (2, "Call")
    (spec / "plan.yaml").write_text("overall_goal: Edited")
    assert goal(director) == (3, "Edited")
    assert director.history("plan")[0]["author"] == "plan.yaml"


def test_a_file_saved_just_before_a_call_comes_before_it(director, spec):
    (spec / "plan.yaml").write_text("overall_goal: File")
    director.save("plan", {"overall_goal": "Call"})
    assert goal(director) == (2, "Call")


@pytest.mark.parametrize(
    "saved_again", [b"overall_goal: File", b"\xef\xbb\xbf# why\r\noverall_goal:  'File'\r\n"]
)
@pytest.mark.parametrize("meanwhile", [None, b"", b"a: ["])
def test_a_file_that_says_the_same_never_overrides_a_later_call(
    director, root, spec, meanwhile, saved_again
):
    file = spec / "plan.yaml"
    file.write_text("overall_goal: File")
    director.save("plan", {"overall_goal": "Call"})
    file.unlink()
    if meanwhile is not None:
        file.write_bytes(meanwhile)
    assert goal(director) == (2, "Call")
    file.write_bytes(saved_again)
    with Director(root) as restarted:
        assert goal(director) == goal(restarted) == (2, "Call")


def test_a_broken_file_is_reported_once_and_the_last_good_version_stays(workflow, spec, caplog):
    def view_after(text):
        (spec / "plan.yaml").write_text(text)
        workflow.refresh(fresh=True)
        return workflow.view(Actor())

    view_after("overall_goal: Good")
    view_after("overall_goal: Bad\nphases: soon\n")
    broken = view_after("overall_goal: Bad\nphases: soon\n")
    assert "Overall goal: Good" in assemble(broken.entries)
    assert [skip.why for skip in broken.skipped] == spec_problems(workflow.project)
    assert caplog.text.count(".briefgate/default/plan.yaml, line 2: `phases` is wrong") == 1
    assert view_after("overall_goal: Mended").skipped == ()


def test_a_link_to_a_file_outside_the_project_is_not_read(director, spec, tmp_path):
    (tmp_path / "private.yaml").write_text("salary: 1")
    (spec / "variables.yaml").symlink_to(tmp_path / "private.yaml")
    assert director.get_workflow_variables() is None
