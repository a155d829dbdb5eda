"""The checks in force, which follow an alias. A request keeps those that it began with."""

import asyncio
import logging
from copy import copy
from pathlib import Path

from redraft.errors import InputError, needing
from redraft.gateway.options import Options
from redraft.gateway.release import PackChecks
from redraft.gateway.shadow import Shadow
from redraft.packs.store import alias_entry
from redraft.programs.packs import open_pack
from redraft.rewriter import Rewriter
from redraft.settings import load_settings
from redraft.turns import TRIAL

POLL_SECONDS = 1.0
# Requests in flight to each remote model or filter, unless `concurrency` is set.
CONCURRENCY = 64


class Following:
    def __init__(self, options: Options) -> None:
        """It raises, naming the remedy, if a part can't be loaded."""
        self._options = options
        self._settings = settings = load_settings(**options.settings)
        self._concurrency = settings.concurrency if "concurrency" in settings.model_fields_set else CONCURRENCY
        self.shadow = self.guard = None
        self._reference = options.pack
        if options.policy:
            with needing("--policy"):
                from redraft.guard.policy import load_policy
                from redraft.guard.stages import Guard

                policy, folder = load_policy(options.policy)
                self._reference = options.pack or policy.release.pack or None
                self._entry = alias_entry(self._reference or "")
                self.guard = Guard(policy, folder, rewriter := self._load(self._reference))
                self.guard.prepare_models()
        else:
            self._entry = alias_entry(self._reference or "")
            rewriter = self._load(self._reference)
        if options.shadow and options.shadow_run:
            second = self._load(options.shadow, rewriter)
            if second.filter is not rewriter.filter or second.pack.manifest.digest == rewriter.pack.manifest.digest:
                raise InputError("The shadow must be another pack on the same filter. Choose one, or set --filter.")
            self.shadow = Shadow(second, Path(options.shadow_run), options.check_timeout)
        self.checks = self._checks(rewriter)
        # Why the alias's pack is not the one in force, if it is not.
        self.stale: str | None = None

    def _load(self, reference: str | None, earlier: Rewriter | None = None) -> Rewriter:
        rewriter = Rewriter(open_pack(reference, self._settings), self._concurrency, "live", earlier)
        rewriter.warm_up(TRIAL)
        return rewriter

    def _checks(self, rewriter: Rewriter) -> PackChecks:
        if self.guard is None:
            return PackChecks(rewriter, self._options.check_timeout, self.shadow)
        from redraft.gateway.guarded import GuardChecks

        (guard := copy(self.guard)).use(rewriter)
        return GuardChecks(guard, self._options.check_timeout, self.shadow)

    def refresh(self) -> None:
        try:
            if self._entry and (entry := alias_entry(self._reference or "")) != self._entry:
                self.checks = self._checks(self._load(self._reference, self.checks.rewriter))
                self._entry = entry or self._entry
            if self.guard:
                self.guard.traces.expire()
            self.stale = None
        except Exception as error:  # the pack in force stays, and its checks with it
            if self.stale != str(error):
                logging.getLogger(__name__).error("Still serving %s: %s", self.checks.rewriter.pack.label, error)
            self.stale = str(error)

    async def follow(self) -> None:
        while self._entry or self.guard:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.refresh)
