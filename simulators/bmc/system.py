"""The host system: its power and its boot override."""

import time

from simulators.bmc.personalities import Personality, Quirk
from simulators.bmc.protocol import (
    HEALTHY,
    ROOT,
    Document,
    RedfishError,
    choice,
    collection,
    link,
    resource,
    section,
)
from simulators.machine import BootDevice, Machine

SYSTEMS, CHASSIS, MANAGERS = f"{ROOT}/Systems", f"{ROOT}/Chassis", f"{ROOT}/Managers"
TARGET, ENABLED = "BootSourceOverrideTarget", "BootSourceOverrideEnabled"
BOOT_DEVICES = {"Pxe": BootDevice.NETWORK, "Hdd": BootDevice.DISK}
NO_OVERRIDE = {TARGET: "None", ENABLED: "Disabled", "BootSourceOverrideMode": "UEFI"}
POWER_ONS, POWER_OFFS = ("On", "ForceOn"), ("ForceOff", "GracefulShutdown")
CPUS = 2
BUSY_SECONDS = 2


class HostSystem:
    def __init__(self, machine: Machine, personality: Personality) -> None:
        self._machine = machine
        self._personality = personality
        self._quirks = personality.quirks
        self._boot = dict(NO_OVERRIDE)
        self._boot_choices = {key: [value] for key, value in NO_OVERRIDE.items()}
        self._boot_choices[TARGET] += BOOT_DEVICES
        self._boot_choices[ENABLED] += ["Once"]
        if Quirk.NO_CONTINUOUS_BOOT not in self._quirks:
            self._boot_choices[ENABLED] += ["Continuous"]
        self._hung = False
        self._busy_until = 0.0
        self.path = f"{SYSTEMS}/{personality.system_id}"
        self.chassis_path = f"{CHASSIS}/{personality.system_id}"
        self.manager_path = f"{MANAGERS}/{personality.manager_id}"
        self.reset_path = f"{self.path}/Actions/ComputerSystem.Reset"
        self._settings_path = f"{self.path}/{personality.settings_id}"
        on_settings = Quirk.BOOT_ONLY_ON_SETTINGS in self._quirks
        self.boot_path = self._settings_path if on_settings else self.path

    def check_not_busy(self) -> None:
        """Refuses one request, so that a hall whose hardware takes no time meets this too."""
        busy, self._busy_until = time.monotonic() < self._busy_until, 0
        if busy:
            raise RedfishError(400, "GeneralError", "The power state is changing.")

    def reset(self, body: Document) -> None:
        machine = self._machine
        reset_type = choice("ResetType", body.get("ResetType"), self._personality.reset_types)
        changes_nothing = reset_type in (POWER_ONS if machine.powered else POWER_OFFS)
        if changes_nothing and Quirk.REFUSES_THE_PRESENT_STATE in self._quirks:
            raise RedfishError(409, "NoOperation", "The server is already in that state.")
        if reset_type not in POWER_ONS and machine.powered:
            machine.power_off()
            self._hung = reset_type == "ForceRestart" and Quirk.FORCE_RESTART_HANGS in self._quirks
        if reset_type in POWER_OFFS:
            self._hung = False
            if Quirk.BUSY_AFTER_POWER_OFF in self._quirks:
                self._busy_until = time.monotonic() + BUSY_SECONDS
        elif not machine.powered and not self._hung:
            machine.power_on(self._take_override())

    def override_boot(self, body: Document) -> None:
        boot = section(body, "Boot", self._boot_choices)
        changes = {key: choice(key, value, self._boot_choices[key]) for key, value in boot.items()}
        kept = NO_OVERRIDE if Quirk.RESETS_OMITTED_BOOT_FIELDS in self._quirks else self._boot
        self._boot = kept | changes

    def documents(self, gpu_paths: list[str]) -> list[Document]:
        """`gpu_paths` are those listed among this system's processors."""
        nics, processors = f"{self.path}/EthernetInterfaces", f"{self.path}/Processors"
        cpus = [f"{processors}/CPU{number}" for number in range(CPUS)]
        nic = {"MACAddress": self._machine.mac.upper(), "LinkStatus": "LinkUp"}
        system = self._system(Processors=link(processors), EthernetInterfaces=link(nics))
        return [
            system,
            *self._add_reset(system),
            *self._add_boot(system),
            collection("Processor", processors, cpus + gpu_paths),
            *(resource("Processor", cpu, ProcessorType="CPU", Status=HEALTHY) for cpu in cpus),
            collection("EthernetInterface", nics, [f"{nics}/1"]),
            resource("EthernetInterface", f"{nics}/1", **nic),
        ]

    def _take_override(self) -> BootDevice | None:
        boot = self._boot
        if boot[ENABLED] == "Once":
            self._boot = dict(NO_OVERRIDE)
        return None if boot[ENABLED] == "Disabled" else BOOT_DEVICES.get(boot[TARGET])

    def _system(self, **parts: Document) -> Document:
        machine = self._machine
        system = resource(
            "ComputerSystem",
            self.path,
            SystemType="Physical",
            Manufacturer=self._personality.manufacturer,
            Model=self._personality.model,
            BiosVersion=machine.firmware["bios"],
            PowerState="PoweringOn" if self._hung else "On" if machine.powered else "Off",
            Status=HEALTHY | {"HealthRollup": "Critical" if machine.critical else "OK"},
            ProcessorSummary={"Count": CPUS},
            Links={"Chassis": [link(self.chassis_path)], "ManagedBy": [link(self.manager_path)]},
            **parts,
        )
        if Quirk.SERIAL_ONLY_ON_CHASSIS not in self._quirks:
            system["SerialNumber"] = machine.serial
        if Quirk.TPM_IS_A_COMPONENT not in self._quirks:
            system["TrustedModules"] = [{"InterfaceType": "TPM2_0", "Status": HEALTHY}]
        return system

    def _add_reset(self, system: Document) -> list[Document]:
        reset: Document = {"target": self.reset_path}
        system["Actions"] = {"#ComputerSystem.Reset": reset}
        if Quirk.RESET_TYPES_INLINE in self._quirks:
            reset["ResetType@Redfish.AllowableValues"] = self._personality.reset_types
            return []
        reset["@Redfish.ActionInfo"] = action_info = f"{self.path}/ResetActionInfo"
        reset_type = {
            "Name": "ResetType",
            "Required": True,
            "DataType": "String",
            "AllowableValues": self._personality.reset_types,
        }
        return [resource("ActionInfo", action_info, Parameters=[reset_type])]

    def _add_boot(self, system: Document) -> list[Document]:
        """A settings object shows the boot fields even where it refuses them."""
        writable = self._boot | {
            f"{key}@Redfish.AllowableValues": choices for key, choices in self._boot_choices.items()
        }
        system["Boot"] = writable if self.boot_path == self.path else self._boot
        if not self._personality.settings_id:
            return []
        system["@Redfish.Settings"] = {
            "@odata.type": "#Settings.v1_3_5.Settings",
            "SettingsObject": link(self._settings_path),
        }
        return [resource("ComputerSystem", self._settings_path, Boot=writable)]
