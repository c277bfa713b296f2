"""The console behind a real nginx, set up as the manual says, with TLS and a token."""

from contextlib import ExitStack
from types import SimpleNamespace

from playwright.sync_api import expect
from support.console import calibrate, held
from support.daemon import TEA, bench
from support.rig import wait_until
from support.servers import certificates, free_port, manuals_proxy, nginx, program

TOKEN = "a-token-for-tests-0123"


def test_the_console_measures_edits_uploads_and_downloads_through_nginx(need, trained_folder, daemons, open_tab):
    need(program("nginx") and program("openssl"), "nginx or OpenSSL is not installed")
    running, port = daemons.enter_context(ExitStack()), free_port()
    served = running.enter_context(bench(trained_folder, token=TOKEN))
    _, certificate, key = certificates(trained_folder / "tls")
    daemons.enter_context(nginx(trained_folder, port, manuals_proxy(port, served.url, certificate, key)))
    calibrate(served)
    tab = open_tab(SimpleNamespace(url=f"https://127.0.0.1:{port}"), ignore_https_errors=True)
    tab.field("Token").fill(TOKEN)
    tab.press("Unlock")

    served.simulator.source.present(TEA, 0.25)
    with held(served, 100):
        tab.press("Start measuring")
        reached = wait_until(lambda: tab.plotted("Curves of 32 sensors")[0]["data"][-1]["x"])
        wait_until(lambda: tab.plotted("Curves of 32 sensors")[0]["data"][-1]["x"] > max(reached, 100))
    tab.sees(TEA, "#answer .result")

    tab.go("review/1")
    tab.field("Note").fill("Through the proxy")
    tab.press("Save")
    tab.sees("Run 1 is saved")

    tab.go("calibrate")
    with tab.page.expect_popup() as popup:
        tab.link("Printable record").click()
    expect(popup.value.get_by_role("heading", name="Calibration record 1")).to_be_visible()
    with tab.page.expect_download() as download:
        tab.link("Export").first.click()
    # Past the 1 MiB that nginx takes unless it is told otherwise.
    (model := trained_folder / "model.json").write_bytes(download.value.path().read_bytes() + b" " * 2**21)
    tab.upload("Import a model", model)
    tab.agree("Import it")
    tab.sees("Model 3 is in force")

    running.close()
    tab.sees("The daemon does not answer", "#alarms")
    tab.press("Go back to model 1")
    tab.agree("Go back")
    tab.sees("When it is back, check whether this was done", "#failure")
    tab.excuse("status of 502", "net::ERR_")
