"""The pages under /briefgate/."""

from starlette.routing import Route

routes: list[Route] = []
