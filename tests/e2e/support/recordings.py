"""Turns recordings of real machines into settings for the stand-in driver, and a made-up host."""

import math
import re
from datetime import datetime
from xml.etree import ElementTree

from support.probe import driver

# nvidia-smi's XML has neither of these. By PCI device: the compute capability, and the NVLinks.
ASSUMED = {
    "1EB8": ("7.5", 0),
    "20B0": ("8.0", 12),
    "26B9": ("8.9", 0),
    "2330": ("9.0", 18),
    "2901": ("10.0", 18),
    "2941": ("10.0", 18),
    "31C2": ("10.3", 18),
}

NOT_SUPPORTED = 3
YES_OR_NO = {"N/A": 0, "No": 0, "Yes": 1}
TRUE_OR_FALSE = {"N/A": 0, "True": 1, "False": 2}
ON_OR_OFF = {"N/A": 0, "Disabled": 0, "Enabled": 1}

# A word that is not listed here stops the replay, so that none is taken for a healthy one.
WORDS = {
    "mig": ("mig_mode/current_mig", ON_OR_OFF),
    "ecc-off": ("ecc_mode/current_ecc", {"Enabled": 0, "Disabled": 1, "N/A": 1}),
    "sram-worn": ("ecc_errors/aggregate/sram_threshold_exceeded", YES_OR_NO),
    "repair-pending": ("ecc_errors/channel_repair_pending", YES_OR_NO),
    "unrepairable": ("ecc_errors/unrepairable_memory", YES_OR_NO),
    "remap-pending": ("remapped_rows/remapped_row_pending", YES_OR_NO),
    "remap-failed": ("remapped_rows/remapped_row_failure", YES_OR_NO),
    "retire-pending": ("retired_pages/pending_retirement", YES_OR_NO),
    "recovery": ("gpu_recovery_action", {"N/A": 0, "None": 0, "Reset": 1, "Reboot": 2}),
    "fabric": ("fabric/state", {"N/A": 0, "Not Started": 1, "In Progress": 2, "Completed": 3}),
    "fabric-status": ("fabric/status", {"N/A": 0, "Success": 0, "Not Supported": NOT_SUPPORTED}),
    "fabric-summary": ("fabric/health/summary", {"N/A": 0, "Healthy": 1, "Unhealthy": 2}),
}
HEALTH_MASK = {
    "bandwidth": (0, {"N/A": 0, "Degraded": 1, "Full": 2}),
    "route_recovery_in_progress": (2, TRUE_OR_FALSE),
    "route_unhealthy": (4, TRUE_OR_FALSE),
    "access_timeout_recovery": (6, TRUE_OR_FALSE),
    "incorrect_configuration": (8, {"N/A": 0, "None": 1}),
    "partition_assigned": (12, TRUE_OR_FALSE),
}
CLOCK_EVENTS = {
    "gpu_idle": 0x1,
    "sw_power_cap": 0x4,
    "hw_slowdown": 0x8,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake_slowdown": 0x80,
}
NUMBERS = {
    "celsius": "temperature/gpu_temp",
    "generation": ".//current_link_gen",
    "best-generation": ".//max_link_gen",
    "lanes": ".//current_link_width",
    "best-lanes": ".//max_link_width",
    "field-94": "pci/replay_counter",
    "field-95": "pci/replay_rollover_counter",
    "remapped": "remapped_rows/remapped_row_corr",
}
TEXTS = {"vbios": "vbios_version", "inforom": ".//img_version", "gsp": "gsp_firmware_version"}


def word(gpu, path):
    return gpu.findtext(path, "N/A").strip()


def number(text):
    return 0 if text == "N/A" else int(re.match(r"\d+", text)[0])


def address_of(gpu):
    return gpu.get("id")[4:].lower()


def settings_of(gpu):
    values = {name: meanings[word(gpu, path)] for name, (path, meanings) in WORDS.items()}
    values |= {name: number(word(gpu, path)) for name, path in NUMBERS.items()}
    values |= {name: word(gpu, path) for name, path in TEXTS.items()}
    counts = {each.tag: number(each.text) for each in gpu.iterfind("ecc_errors/volatile/*")}
    values["ecc"] = sum(count for tag, count in counts.items() if "_uncorrectable" in tag)
    values["corrected"] = sum(counts.values()) - values["ecc"]
    values["fabric-health"] = sum(
        meanings[word(gpu, f"fabric/health/{name}")] << shift
        for name, (shift, meanings) in HEALTH_MASK.items()
    )
    values["throttle"] = sum(
        bit
        for name, bit in CLOCK_EVENTS.items()
        if word(gpu, f".//clocks_event_reason_{name}") == "Active"
    )
    values["address"] = address_of(gpu)
    values["board"] = int(word(gpu, "pci/pci_sub_system_id"), 16)
    values["memory"] = number(word(gpu, "fb_memory_usage/total")) << 20
    values["nvlinks"] = ASSUMED[word(gpu, "pci/pci_device_id")[:4]][1]
    if not values["nvlinks"]:
        values["nvmlDeviceGetNvLinkState"] = NOT_SUPPORTED
    # The stand-in's copies reach 50 GB/s, which must fit the recorded link.
    values["slow-link"] = math.ceil(50 / (2 ** (values["generation"] - 3) * values["lanes"]))
    if not values["mig"]:
        del values["mig"]
    return values


def replay_smi(path, host):
    """From `nvidia-smi -q -x`. Gives the XML, and the stand-in's variables."""
    machine = ElementTree.parse(path).getroot()
    gpus = machine.findall("gpu")
    faults = [
        f"{name}={value}@{index}"
        for index, gpu in enumerate(gpus)
        for name, value in settings_of(gpu).items()
    ]
    for gpu in gpus:
        host.add_device(
            address_of(gpu), "0x10de", "0x" + word(gpu, "pci/pci_device_id")[:4].lower()
        )
    major, minor = map(int, word(machine, "cuda_version").split("."))
    return machine, driver(
        " ".join(faults),
        gpus=len(gpus),
        model=word(gpus[0], "product_name"),
        capability=ASSUMED[word(gpus[0], "pci/pci_device_id")[:4]][0],
        driver=word(machine, "driver_version"),
        cuda=major * 1000 + minor * 10,
    )


def replay_dmesg(path, host):
    """From `dmesg -T`, as if just taken. The stand-in's GPU is the one that it names."""
    lines = re.findall(r"^\[(.{24})\] (.*)$", path.read_text(), re.MULTILINE)
    times = [datetime.strptime(time, "%a %b %d %H:%M:%S %Y").timestamp() for time, _ in lines]
    uptime = int(times[-1] - times[0]) + 100
    host.write("proc/uptime", f"{uptime}.0 1.0\n")
    records = [
        f"4,{index},{int(time - times[0] + 100) * 1_000_000},-;{text}\n"
        for index, (time, (_, text)) in enumerate(zip(times, lines, strict=True))
    ]
    host.write("dev/kmsg", "".join(records))
    return driver("address={}.0".format(re.search(r"Xid \(PCI:([^)]+)\)", path.read_text())[1]))


def replay_infiniband(tree, host):
    """From a copy of /sys/class/infiniband, which lacks the device files."""
    (host.root / "sys/class").mkdir(parents=True, exist_ok=True)
    tree.rename(host.root / "sys/class/infiniband")
    devices = sorted((host.root / "sys/class/infiniband").iterdir())
    for index, device in enumerate(devices):
        host.write(f"sys/class/infiniband_verbs/uverbs{index}/ibdev", device.name)
        host.write(f"dev/infiniband/uverbs{index}")
    return devices
