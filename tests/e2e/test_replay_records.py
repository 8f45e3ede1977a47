"""The replay can tell a sick recording from a healthy one. These recordings are made up."""

import pytest
import replay_records

SMI = """<nvidia_smi_log><driver_version>575.1.2</driver_version><cuda_version>12.9</cuda_version>
<gpu id="00000009:AB:00.0"><product_name>NVIDIA H100 80GB HBM3</product_name>
<pci><pci_device_id>233010DE</pci_device_id><pci_sub_system_id>0001</pci_sub_system_id>
<current_link_gen>5</current_link_gen><max_link_gen>5</max_link_gen><replay_counter>4</replay_counter>
<current_link_width>16x</current_link_width><max_link_width>16x</max_link_width></pci>
<fb_memory_usage><total>100 MiB</total></fb_memory_usage>
<ecc_mode><current_ecc>Enabled</current_ecc></ecc_mode>
<fabric><state>Completed</state><health>{health}</health></fabric>{more}</gpu></nvidia_smi_log>
"""


@pytest.mark.parametrize(
    ("health", "more", "status"),
    [
        ("<route_unhealthy>False</route_unhealthy>", "", 0),
        ("<route_unhealthy>True</route_unhealthy>", "", 1),
        ("<route_unhealthy>Perhaps</route_unhealthy>", "", 1),
        (
            "",
            "<ecc_errors><volatile><dram_uncorrectable>1</dram_uncorrectable></volatile></ecc_errors>",
            1,
        ),
    ],
)
def test_a_machine(tmp_path, capsys, health, more, status):
    (tmp_path / "node.xml").write_text(SMI.format(health=health, more=more))
    assert replay_records.main(tmp_path) == status
    assert ("driver 575.1.2" if status == 0 else "WRONG") in capsys.readouterr().out


@pytest.mark.parametrize(("number", "status"), [(79, 0), (13, 1)])
def test_a_log_must_fail(tmp_path, number, status):
    line = f"[Fri Jan  2 03:04:05 2026] NVRM: Xid (PCI:0000:11:00): {number}, pid=1\n"
    (tmp_path / "kernel.log").write_text(line)
    assert replay_records.main(tmp_path) == status
