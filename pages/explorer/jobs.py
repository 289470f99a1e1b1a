"""The jobs, with their progress."""

from datetime import timedelta

from fastapi import Response

from ...results.job_states import latest_jobs
from .site import Site


def jobs_page(site: Site) -> Response:
    jobs = sorted(latest_jobs(site.workspace), key=lambda job: (job.state == "running", job.id), reverse=True)
    return site.page("jobs.html", jobs=jobs, duration=lambda seconds: timedelta(seconds=round(seconds)))
