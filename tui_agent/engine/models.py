"""Turns the name in `agent.model` into a model, and keeps one provider for each connection."""

import re
from dataclasses import replace

from tui_agent.config.connection import ANTHROPIC, OPENAI, Connection
from tui_agent.config.options import DEMO_MODEL
from tui_agent.config.profiles import ModelProfile, Prices
from tui_agent.engine.setup import Setup
from tui_agent.models.catalog import KNOWN_MODELS, OPENAI_MODELS, describe, reasons_only_on_responses
from tui_agent.models.model import Model
from tui_agent.models.sdk_provider import SdkProvider
from tui_agent.protocol.errors import UserError

_OWN_IDS = {ANTHROPIC: re.compile("claude-"), OPENAI: re.compile(r"gpt-\d|o\d")}


class ModelResolver:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._providers: dict[Connection, SdkProvider] = {}
        self.usual = setup.connection
        """For a model without a profile. It does not follow the files, so that no edit moves a conversation."""

    def resolve(self, name: str) -> Model:
        setup = self._setup
        if setup.options.demo and name == DEMO_MODEL:
            free = replace(describe(name), prices=Prices(0, 0, 0))
            return Model(name, free, Connection(api_key="unused"), setup.options.demo)
        profile = next((each for each in setup.settings.profiles if each.name == name), None)
        if profile is None:
            profile = ModelProfile(name, name, window=setup.settings.context_window)
        elif name == setup.model and setup.options.context_window:
            profile = replace(profile, window=setup.options.context_window)
        try:
            return self.on(self._connection_of(profile), profile)
        except UserError as error:
            keyless = Connection(base_url=profile.url, provider=profile.provider or self.usual.provider)
            return replace(self.on(keyless, profile), fault=f"The profile {name} cannot be used. {error}")

    def on(self, connection: Connection, profile: ModelProfile) -> Model:
        if connection.provider == "openai" and connection.is_vendors and reasons_only_on_responses(profile.model):
            connection = replace(connection, provider="openai-responses")
        known = describe(profile.model)
        info = replace(
            known,
            max_output=profile.max_output or known.max_output,
            prices=profile.prices or known.prices,
            takes_images=known.takes_images if profile.takes_images is None else profile.takes_images,
        )
        if connection not in self._providers:
            self._providers[connection] = SdkProvider(connection)
        return Model(profile.model, info, connection, self._providers[connection], profile.window, profile.max_output)

    def names(self) -> list[str]:
        """The profiles, and the known ids that there is a server for."""
        served = (
            model
            for vendor, models in ((ANTHROPIC, KNOWN_MODELS), (OPENAI, OPENAI_MODELS))
            for model in models
            if (server := self._server_for(model)).vendor is vendor and (vendor is ANTHROPIC or server.is_vendors)
        )
        return [*(profile.name for profile in self._setup.settings.profiles), *served]

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()

    def _server_for(self, model: str) -> Connection:
        """A vendor's own server has none of the other's models. Any other server may have both."""
        if self.usual.is_vendors:
            for other in self._setup.vendor_connections:
                if other.is_set and other.vendor is not self.usual.vendor and _OWN_IDS[other.vendor].match(model):
                    return other
        return self.usual

    def _connection_of(self, profile: ModelProfile) -> Connection:
        if profile.provider is None:
            return self._server_for(profile.model)
        keyless = Connection(base_url=profile.url, provider=profile.provider, profile=profile.name)
        if variable := profile.key_variable:
            self._check_destination(profile, variable, keyless)
            if not (key := self._setup.profile_keys.get(variable)):
                raise UserError(f"{variable} is not set. Set it, and start tui-agent again.")
            return replace(keyless, api_key=key)
        for known in (self.usual, *self._setup.vendor_connections):
            if known.secret and known.shares_server(keyless):
                return replace(keyless, api_key=known.secret)
        if keyless.is_vendors:
            raise UserError(f"There is no key for {keyless.url}. Give the profile a keyVariable.")
        return keyless

    def _check_destination(self, profile: ModelProfile, variable: str, wanted: Connection) -> None:
        """Even a trusted project cannot send a key elsewhere than the user set it up for."""
        if not profile.is_project:
            return
        homes = [each for each in self._setup.vendor_connections if variable in each.vendor.key_variables]
        homes += [
            Connection(base_url=each.url, provider=each.provider)
            for each in self._setup.settings.profiles
            if each.provider and each.key_variable == variable and not each.is_project
        ]
        if homes and not any(home.shares_server(wanted) for home in homes):
            raise UserError(f"{variable} is set up for {homes[0].url}, so it is not sent to {wanted.url}.")
