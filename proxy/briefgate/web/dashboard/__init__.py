"""The pages under /briefgate/. Each view turns a request into one template's values."""

from starlette.responses import RedirectResponse
from starlette.routing import Route

from briefgate.web.api.handling import endpoint
from briefgate.web.dashboard import project, requests, signin
from briefgate.web.dashboard.pages import HOME, form, page, shortcut

_NOTES = f"{HOME}notes/{{project}}/{{workflow}}"

routes = [
    Route(HOME.rstrip("/"), endpoint(lambda call: RedirectResponse(HOME))),
    Route(HOME, endpoint(requests.home)),
    Route(f"{HOME}requests", page("requests", requests.request_list)),
    Route(f"{HOME}requests/{{id}}", page("request", requests.request_detail)),
    Route(f"{HOME}briefs/{{project}}", page("briefs", project.brief_map)),
    Route(f"{HOME}checks/{{project}}", page("checks", project.check_counts)),
    Route(f"{HOME}workflow/{{project}}/{{workflow}}", page("workflow", project.workflow_state)),
    Route(_NOTES, page("notes", project.note_list)),
    Route(_NOTES, form(project.act), methods=["POST"]),
    Route(f"{_NOTES}/{{note}}/promote", page("promote", project.promotion)),
    Route(f"{HOME}usage", page("usage", requests.over_time)),
    Route(f"{HOME}keys", endpoint(signin.keys_page)),
    Route(f"{HOME}keys", form(signin.change_keys), methods=["POST"]),
    Route(signin.SSO, signin.begin_sso),
    Route(signin.CALLBACK, signin.finish_sso),
    Route(f"{HOME}sign-out", form(signin.sign_out), methods=["POST"]),
    *(Route(HOME + name, shortcut(name)) for name in ("briefs", "checks", "workflow", "notes")),
    *(Route(f"{HOME}{name}/{{project}}", shortcut(name)) for name in ("workflow", "notes")),
]
