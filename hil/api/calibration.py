"""Calibrates an ECU over XCP before each run, and gives it its own values back afterwards."""

import contextlib
import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from hil.api.running import RunningScenario
from hil.diagnostics.a2l import A2l, WorkingPage
from hil.diagnostics.daq import DaqPlan
from hil.diagnostics.xcp import ECU_ACCESS, XCP_ACCESS, XcpSession
from hil.diagnostics.xcp_master import XcpError
from hil.ecu.firmware import Firmware
from hil.errors import HilError, InputError
from hil.recording.folder import whole_or_not_at_all
from hil.scenarios.build import Setup
from hil.sim.actions import SCRIPT_RAISED

_REMEDY = "Look for an ignition cycle, a reset, or firmware that writes there itself."


class Calibrator:
    """What could not be restored after one run is restored with the next."""

    def __init__(self, a2l: A2l) -> None:
        self.a2l = a2l
        self.asked: dict[str, float | None] = {}  # the next run fills in the ECU's own values of these
        self._own_values: dict[str, bytes] = {}  # of the parameters that may have been changed
        self._own_pages: dict[tuple[int, int], int] = {}  # by segment and access
        self._memo: Path | None = None

    def remember_in(self, memo: Path) -> None:
        """That file holds the ECU's own values while they are changed, in case hil is killed."""
        self._memo = memo
        if memo.exists():
            try:
                values, pages = json.loads(memo.read_bytes())
                self._own_values = {name: bytes.fromhex(content) for name, content in values}
                self._own_pages = {(segment, access): page for segment, access, page in pages}
            except (ValueError, TypeError) as error:
                raise InputError(f"{memo}: {error}. Delete it, and switch the ECU off and on.") from error

    @contextlib.contextmanager
    def around(self, setup: Setup, run: RunningScenario) -> Iterator[None]:
        a2l, values = self.a2l, setup.scenario.controller
        wanted = {(each := a2l.parameter(name)).name: each.encoded(value) for name, value in values.items()}
        daq = next((plan for plan in setup.layout.messages if isinstance(plan, DaqPlan)), None)
        if setup.stimuli.starts_off:
            if wanted or daq:
                raise InputError(f"{setup.scenario.name} starts with the ignition off, so XCP cannot start.")
            yield
            return
        session = XcpSession(bus := run.bus(can_filters=a2l.link.reply_filters), a2l)
        session.connect()
        has_begun = False
        try:
            for change in self._write(session, self._own_values | wanted):
                bus.note(change)
            if daq:
                session.start_daq(daq)
            has_begun = True
            yield
        finally:
            try:
                doubt = self._finish(session, wanted, measures=bool(daq))
            except KeyboardInterrupt:  # only a second Ctrl-C interrupts the restoring
                self._finish(session, {}, measures=bool(daq))
                raise
            finally:
                if isinstance(setup.controller, Firmware):  # a library is loaded afresh for each run
                    self._own_values, self._own_pages = {}, {}
                    self._save()
                self._warn_if_changed()
            if doubt and has_begun:
                run.call("abort", SCRIPT_RAISED, doubt)

    def _write(self, session: XcpSession, wanted: Mapping[str, bytes]) -> Iterator[str]:
        """Yields what it has changed. All is read before anything is written."""
        parameters = {name: self.a2l.parameter(name) for name in (*wanted, *self.asked)}
        for page in dict.fromkeys(filter(None, map(self.a2l.working_page, parameters.values()))):
            for access in (XCP_ACCESS, ECU_ACCESS):
                if (own := session.page(page.segment, access)) != page.page:
                    self._own_pages.setdefault((page.segment, access), own)
                    self._save()
                    session.switch_page(page, access)
        found = {name: session.read(each) for name, each in parameters.items()} | self._own_values
        for name in wanted:
            each, slack = parameters[name], 1e-6 * (parameters[name].high - parameters[name].low)
            if not each.low - slack <= (own_value := each.decoded(found[name])) <= each.high + slack:
                raise XcpError(
                    f"{self.a2l.path} does not match the firmware: {name} reads {own_value:g}, outside "
                    f"{each.low:g} to {each.high:g}. Check its address, type and byte order."
                )
        self.asked = {name: parameters[name].decoded(found[name]) for name in self.asked}
        self._own_values = {name: found[name] for name in wanted}
        self._save()
        for name, content in wanted.items():
            session.write(each := parameters[name], content)
            yield f"XCP set {name} to {each.decoded(content):g}, from {each.decoded(found[name]):g}"

    def _finish(self, session: XcpSession, written: Mapping[str, bytes], measures: bool) -> str | None:
        """Returns why the run proves nothing, if the ECU did not keep what it was given."""
        doubt = f"The ECU stopped answering XCP, so it may have lost its calibration. {_REMEDY}"
        is_confirmed = not (written or measures)
        try:
            if has_restarted := not session.is_connected():
                session.connect()
            elif measures:
                with contextlib.suppress(XcpError):  # it may never have started, and DISCONNECT ends it too
                    session.stop_daq()
            lost = [name for name in written if session.read(self.a2l.parameter(name)) != written[name]]
            if lost or (has_restarted and (measures or self._own_pages)):
                doubt = f"The ECU lost {', '.join(lost) or 'its XCP session'} during the run. {_REMEDY}"
            else:
                is_confirmed = True
            self._restore(session)
            session.disconnect()
        except HilError as error:
            logging.getLogger("hil").warning(f"After the run: {error}")
        return None if is_confirmed else doubt

    def _restore(self, session: XcpSession) -> None:
        """One that fails does not keep the others from being restored."""
        failures = []
        for name in list(self._own_values):
            page = self.a2l.working_page(parameter := self.a2l.parameter(name))
            try:
                if page and (page.segment, XCP_ACCESS) in self._own_pages:
                    session.switch_page(page, XCP_ACCESS)  # a restart may have undone that
                if session.read(parameter) != self._own_values[name]:
                    session.write(parameter, self._own_values[name])
                del self._own_values[name]
            except XcpError as error:
                failures.append(error)
        for (segment, access), own in list(self._own_pages.items()):
            session.switch_page(WorkingPage(segment, own), access)
            del self._own_pages[segment, access]
        self._save()
        if failures:
            raise failures[0]

    def _warn_if_changed(self) -> None:
        own = [f"{n} = {self.a2l.parameter(n).decoded(value):g}" for n, value in self._own_values.items()]
        own += [f"page {page} of segment {segment}" for (segment, _), page in self._own_pages.items()]
        if own:
            logging.getLogger("hil").warning(
                f"The ECU's own values were not restored: {', '.join(dict.fromkeys(own))}. "
                "Switch its power off and on to clear its RAM."
            )

    def _save(self) -> None:
        if self._memo and (self._own_values or self._own_pages):
            values = [(name, content.hex()) for name, content in self._own_values.items()]
            with whole_or_not_at_all(self._memo) as path:
                path.write_text(json.dumps([values, [(*key, page) for key, page in self._own_pages.items()]]))
        elif self._memo:
            self._memo.unlink(missing_ok=True)
