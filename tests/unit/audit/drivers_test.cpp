#include "hardware/drivers.hpp"
#include "builders.hpp"

namespace stackpin {

TEST_CASE("Each PTX version and each major CUDA version has its first driver", "[audit]") {
  struct Row {
    unsigned version;
    unsigned driver;
  };
  const Table<Row> ptx = {{70, 450}, {71, 455}, {72, 460}, {73, 465}, {74, 470}, {75, 495},
                          {76, 510}, {77, 515}, {78, 520}, {80, 525}, {81, 530}, {82, 535},
                          {83, 545}, {84, 550}, {85, 555}, {86, 565}, {87, 570}, {88, 575},
                          {90, 580}, {91, 590}, {92, 595}, {93, 610}, {94, 615}, {95, 620}};
  for (const Row& row : ptx) {
    CHECK(driver_for_ptx(row.version) == row.driver);
  }
  for (const Row& row : Table<Row>{{11, 450}, {12, 525}, {13, 580}}) {
    CHECK(driver_for_cuda(row.version) == row.driver);
  }
  CHECK(driver_for_ptx(200) > 620);
  CHECK(driver_for_cuda(20) > 620);
}

TEST_CASE("Each GPU has a range of drivers", "[audit]") {
  struct Row {
    const char* gpus;
    const char* driver;
    const char* findings;
  };
  const Table<Row> rows = {
      {"K80", "470", ""},
      {"K80", "495", "error driver-too-new"},
      {"M60,P100,P40,V100", "580.65.06", ""},
      {"M60,P100,P40,V100", "590", "error driver-too-new"},
      {"T4", "410", ""},
      {"T4", "396", "error driver-too-old"},
      {"A100", "450", ""},
      {"A100", "440", "error driver-too-old"},
      {"A10", "455", ""},
      {"A10", "450", "error driver-too-old"},
      {"L4,H100", "520", ""},
      {"L4,H100", "515", "error driver-too-old"},
      {"B200,RTX 5090", "570", ""},
      {"B200,RTX 5090", "565", "error driver-too-old"},
      {"B300,GB10", "575", ""},
      {"B300,GB10", "570", "error driver-too-old"},
      {"Thor", "580", ""},
      {"Thor", "575", "error driver-too-old"},
      {"sm_107", "615", ""},
      {"sm_107", "610", "error driver-too-old"},
      {"T4,A100,H100,B200,RTX 5090", "620", ""},
  };
  for (const Row& row : rows) {
    for (const std::string& gpu : split(row.gpus, ',')) {
      CAPTURE(gpu, row.driver);
      const Audit audit = audit_packages(wheels_from("k==1"), {}, target_from(gpu, row.driver));
      check_findings(audit.findings, row.findings);
    }
  }
}

TEST_CASE("A library's CUDA, compression and PTX each set an oldest driver", "[audit]") {
  struct Row {
    const char* fatbins;
    unsigned cuda;
    const char* gpus;
    const char* driver;
    const char* findings;
    /// 0 where no driver would do, or none is needed.
    unsigned oldest;
    const char* words = "";
  };
  const Table<Row> rows = {
      // Minor-version compatibility: PTX that is too new does no harm where a cubin fits.
      {"sm_90 compute_90@8.7", 12, "H100", "535.161.08", "", 525},
      {"sm_90", 12, "H100", "525", "", 525},
      {"sm_90", 12, "H100", "520", "error driver-too-old", 525},
      {"sm_90", 13, "H100", "575", "error driver-too-old", 580, "needs CUDA 13, so driver 580"},
      {"sm_90", 13, "H100", "580", "", 580},
      {"sm_90", 13, "H100", "", "", 580},
      {"sm_90+zstd", 12, "H100", "545", "error driver-too-old", 550, "zstd"},
      {"sm_90+zstd", 12, "H100", "550", "", 550},
      {"sm_90+zstd", 13, "H100", "550", "error driver-too-old", 580},
      {"sm_90 compute_90@8.8+zstd", 12, "H100", "535", "", 525},
      {"compute_80@8.0+zstd", 12, "H100", "535", "error driver-too-old", 550},
      {"sm_80 compute_80@8.7", 12, "H100", "550", "error ptx-too-new", 570, "PTX 8.7"},
      {"sm_80 compute_80@8.7", 12, "H100", "570", "", 570},
      {"sm_80 compute_80@8.7", 12, "A100", "550", "", 525},
      {"sm_80 compute_80@8.7", 12, "A100,H100", "550", "error ptx-too-new", 570},
      // The GPU itself needs a newer driver than the library does.
      {"sm_70 sm_100", 12, "B200", "550", "error driver-too-old", 570, "change the driver to 570"},
      // In a mixed fleet, the oldest driver is on the older GPUs.
      {"sm_70 sm_100", 12, "V100,B200", "550", "note driver-too-old", 570},
      {"sm_100+zstd", 0, "", "470", "error driver-too-old", 550},
      {"sm_80", 12, "H100", "550", "error no-kernel", 0},
      {"gfx942", 0, "MI300X", "", "", 0},
  };
  for (const Row& row : rows) {
    CAPTURE(row.fatbins, row.cuda, row.gpus, row.driver);
    const LockedPackage wheel = wheel_with("k", {gpu_library("k.so", row.fatbins, row.cuda)});
    const Audit audit = audit_packages({wheel}, {}, target_from(row.gpus, row.driver));
    check_findings(audit.findings, row.findings, row.words);
    CHECK(audit.oldest_driver.value_or(0) == row.oldest);
  }
}

TEST_CASE("NVIDIA's folder tells the CUDA of a library that does not show it", "[audit]") {
  const auto findings_for = [](const char* path) {
    const LockedPackage wheel = wheel_with("k", {gpu_library(path, "sm_90")});
    return audit_packages({wheel}, {}, target_from("H100", "550")).findings;
  };
  check_findings(findings_for("nvidia/cu13/lib/libcufft.so.12"), "error driver-too-old", "580");
  check_findings(findings_for("other/cu13/libk.so"), "");
}

}  // namespace stackpin
