import threading

from fleetlens import progress
from fleetlens_app.state.jobs import Jobs
from support.loop import Loop


def until_cancelled():
    while True:
        progress.report("Spinning")


def fail(error):
    raise error


def test_a_burst_runs_only_its_first_and_last_job():
    loop, release, done = Loop(), threading.Event(), []
    jobs = Jobs(loop.post)
    jobs.submit("slider", lambda: release.wait() and 0, done.append, interrupt=False)
    for value in range(1, 30):
        jobs.submit("slider", lambda value=value: value, done.append, interrupt=False)
    release.set()
    loop.finish(jobs)
    assert done == [0, 29]


def test_a_newer_job_stops_the_running_one():
    loop, done = Loop(), []
    jobs = Jobs(loop.post)
    jobs.submit("fit", until_cancelled, done.append)
    jobs.submit("fit", lambda: "new", done.append)
    loop.finish(jobs)
    assert done == ["new"]


def test_a_tab_is_busy_until_the_work_that_a_result_starts_is_done():
    loop, states = Loop(), []
    jobs = Jobs(loop.post)
    jobs.param.watch(lambda event: states.append(event.new), "busy")
    jobs.submit("group", int, lambda _: (jobs.drop("select"), jobs.submit("map", int, str)))
    loop.finish(jobs)
    assert states == [True, False]


def test_an_error_outlives_the_work_that_a_result_starts():
    loop = Loop()
    jobs = Jobs(loop.post)
    jobs.submit("regimes", int, lambda _: jobs.submit("choice", int, str, title="Choosing"))
    jobs.complain("The link is damaged.")
    loop.finish(jobs)
    assert jobs.error == "The link is damaged."
    jobs.submit("load", int, str, title="Loading")
    assert jobs.error == ""


def test_cancelling_frees_the_user_at_once():
    loop, calls = Loop(), []
    jobs = Jobs(loop.post)
    jobs.submit(
        "fit", until_cancelled, calls.append, title="Fitting", abandoned=lambda: calls.append("abandoned")
    )
    assert jobs.status
    jobs.cancel()
    assert (jobs.status, jobs.busy, jobs.error, calls) == (None, False, "", ["abandoned"])


def test_bad_input_shows_its_message_and_a_bug_does_not_leak_its_own():
    loop, done = Loop(), []
    jobs = Jobs(loop.post)
    jobs.submit("load", lambda: fail(ValueError("The file is empty.")), done.append)
    loop.finish(jobs)
    assert jobs.error == "The file is empty."
    jobs.submit("load", lambda: fail(KeyError("secret")), done.append)
    loop.finish(jobs)
    assert "KeyError" in jobs.error
    assert "secret" not in jobs.error
    assert done == []


def test_a_bug_in_showing_a_result_is_reported_and_later_work_still_runs():
    loop, done = Loop(), []
    jobs = Jobs(loop.post)
    jobs.submit("map", int, lambda _: fail(KeyError("secret")), interrupt=False)
    jobs.submit("map", int, done.append, interrupt=False)
    loop.finish(jobs)
    assert "KeyError" in jobs.error
    assert done == [0]
