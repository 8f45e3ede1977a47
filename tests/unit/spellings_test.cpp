// What people type and paste gives the clean form's result, or an error that names the cause.

#include "formats/readers.hpp"
#include "formats/stack_source.hpp"
#include "hardware/drivers.hpp"
#include "hardware/gpu_list.hpp"
#include "model/libraries.hpp"
#include "python/requirement.hpp"
#include "resolve/typo_hints.hpp"
#include "testing.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

/// Each result, with the forms that must give it.
using Table = std::vector<std::pair<std::string, Strings>>;

template <typename Read>
void check_results(const Table& table, Read read) {
  for (const auto& [result, forms] : table) {
    for (const std::string& form : forms) {
      INFO(form);
      CHECK(read(form) == result);
    }
  }
}

template <typename Read>
void check_refusals(const Table& table, Read read) {
  for (const auto& row : table) {
    for (const std::string& form : row.second) {
      INFO(form);
      CHECK_ERROR(read(form), row.first);
    }
  }
}

std::string capabilities_of(const std::string& text) {
  Strings capabilities;
  for (const Gpu& gpu : parse_gpus(text)) {
    capabilities.push_back(gpu.capability.str());
  }
  return join(capabilities, " ");
}

std::string normal_form(const std::string& text) {
  return Requirement::parse(text).str();
}

/// The requirements, and then the indexes.
std::string content_of(const std::string& text) {
  const TemporaryFolder folder;
  File::open_to_append(folder.path() / "main.txt").write(text);
  File::open_to_append(folder.path() / "common file.txt").write("numpy\n");
  const Project file = read_project(folder.path() / "main.txt", {}, linux_amd64, folder.path());
  return std::string(trim(join(file.requirements, " ") + " " + join(file.indexes, " ")));
}

std::vector<StackSource> cells_of(const std::string& text) {
  const TemporaryFolder folder;
  File::open_to_append(folder.path() / "s.toml").write(text);
  return StackSource::open_cells(folder.path() / "s.toml");
}

/// For ASCII text.
std::string as_utf16(std::string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char c : text) {
    bytes += is_big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  }
  return bytes;
}

Strings as_saved(const std::string& text) {
  const std::string windows = replace_all(text, "\n", "\r\n");
  return {text,
          std::string(trim(text)),
          windows,
          replace_all(text, "\n", "\r"),
          "\xef\xbb\xbf" + windows,
          "\xff\xfe" + as_utf16(windows, false),
          "\xfe\xff" + as_utf16(windows, true),
          as_utf16(text, false)};
}

TEST_CASE("GPUs are known by the names that tools and people give them") {
  check_results(
      {{"3.7", {"compute_37"}},
       {"6.0", {"Tesla P100-PCIE-16GB", "NvidiaTeslaP100"}},
       {"6.1", {"TITAN Xp", "1080ti"}},
       {"7.0", {"Tesla V100-SXM2-32GB", "CC 7.0", "p3.2xlarge"}},
       {"7.5", {"Tesla T4", "T4 x2", "g4dn.xlarge", "Standard_NC4as_T4_v3", "7,5"}},
       {"8.0",
        {"NVIDIA A100-SXM4-80GB", "NVIDIA A100-PCIE-40GB", "NVIDIA A100 80GB PCIe",
         "NVIDIA A100-SXM...", "NVIDIA A800-SXM4-80GB", "8*A800", "GRID A100D-4C"}},
       {"8.6", {"NVIDIA A10G", "NVIDIA RTX A6000", "GeForce RTX 3080", "GTX 3090", "ml.g5.xlarge"}},
       {"8.9",
        {"NVIDIA L20", "NVIDIA L40S", "NVIDIA RTX 6000 Ada Generation",
         "NVIDIA RTX 6000 Ada Gener...", "g2-standard-4"}},
       {"9.0",
        {"NVIDIA H100", "NVIDIA H100 PCIe", "NVIDIA H100 80GB HBM3", "NVIDIA H200", "8xH100",
         "16 x H100", "sm_90a", "9.0", "p5.48xlarge", "a3-ultragpu-8g"}},
       {"10.0", {"NVIDIA B200"}},
       {"12.0",
        {"NVIDIA GeForce RTX 5090 D", "NVIDIA GeForce RTX 5080 Laptop GPU", "5090", "5070TI",
         "5060ti", "RTX5080 16gb", "RTX-5090D", "NVIDIA RTX PRO 4000 Blac...",
         "NVIDIA GeForce RTX 5060 ...", "sm_120", "SM_120", "sm120", "SM-120", "12.0", "(12, 0)"}}},
      capabilities_of);
  CHECK(Gpu::parse("a3-ultragpu-8g").name == "H200");
  check_refusals({{"did you mean 'H100'", {"H10O", "A100;H10O"}},
                  {"could be one of several", {"RTX 5000", "RTX 6000"}},
                  {"GeForce series, such as RTX 5080", {"RTX 5000"}},
                  {"cut too short", {"NVIDIA GeForce ..."}},
                  {"no GPU has the compute capability", {"sm_91", "8.0;9.1"}},
                  {"unknown GPU", {"", "8.0 9"}}},
                 capabilities_of);
}

TEST_CASE("a list of architectures gives each of them") {
  check_results({{"7.5", {"7.5+PTX", "Turing"}},
                 {"12.0", {"\"12.0\"", "FLASH_ATTN_CUDA_ARCHS=120"}},
                 {"12.1", {"12.1a"}},
                 {"10.0", {"10.0f"}},
                 {"7.5 8.0",
                  {"\"7.5;8.0+PTX\"", "8.0; 7.5;", "7.5,8.0", "['sm_75', 'sm_80']", "T4, A100 80GB",
                   "export TORCH_CUDA_ARCH_LIST=\"7.5 8.0\"", "torch_cuda_arch_list='7.5;8.0'"}},
                 {"8.0 8.6 8.9 9.0 12.0", {"8.0;8.6;8.9;9.0;12.0"}},
                 {"9.0 10.0 12.0", {"9.0a;10.0a;12.0a"}},
                 {"7.0 7.5 8.0 9.0", {"7.0 7.5 8.0 9.0+PTX"}},
                 {"7.5 12.0", {"FLASH_ATTN_CUDA_ARCHS=75;120", "75;120"}},
                 {"3.5 3.7 5.0 5.2 5.3 6.0 6.1 7.0 7.5",
                  {"Kepler;Kepler+Tesla;Maxwell;Maxwell+Tegra;Pascal;Volta;Turing"}}},
                capabilities_of);
  check_refusals({{"shell's variable", {"${TORCH_CUDA_ARCH_LIST:-12.1a}"}},
                  {"depends on the toolkit", {"All", "Common", "8.0;native"}},
                  {"did you mean 'sm_100'", {"100"}},
                  {"Ampere A100", {"Ampere A100"}}},
                 capabilities_of);
}

TEST_CASE("a driver is told from a CUDA version") {
  check_results(
      {{"535", {"535", "R535", "r535", "535.x", ">=535", "Driver 535"}},
       {"550.67", {"550.67", "Driver Version: 550.67"}},
       {"470.182.03", {"v470.182.03"}},
       {"610.43.02", {"KMD Version: 610.43.02   CUDA UMD Version: 13.3"}},
       {"577.00", {"| NVIDIA-SMI 575.64.04    Driver Version: 577.00    CUDA Version: 12.9 |"}}},
      parse_driver);
  check_refusals(
      {{"is a CUDA version", {"12", "cu124", "CUDA UMD Version: 13.3", "19.9"}},
       {"CUDA 13.0 came with driver 580", {"13.0", "Driver 13.0", "CUDA Version: 13.0"}},
       {"CUDA 11.4 came with driver 470", {"11040"}},
       {"CUDA 12.8 came with driver 570", {"12080"}},
       {"not an NVIDIA driver version", {"new", "", "55", "550,54", "driver 550 or 570"}}},
      parse_driver);
}

TEST_CASE("a driver for Windows counts as its branch") {
  check_results({{"575", {"575.64.04", "577.00"}},
                 {"580", {"581.15"}},
                 {"470", {"472.12"}},
                 {"430", {"430"}}},
                [](const std::string& driver) { return std::to_string(driver_branch(driver)); });
  const unsigned beyond_the_table = driver_for_cuda(99);
  CHECK(driver_branch(std::to_string(beyond_the_table)) == beyond_the_table);
}

TEST_CASE("requirements that mean the same get one spelling") {
  check_results({{"fbgemm-gpu>=1.0,<2", {" FBGEMM_gpu >= 1.0, < 2 ", "fbgemm.gpu (>=1.0,<2)"}},
                 {"onnxruntime-gpu", {"onnxruntime_gpu"}},
                 {"jax[cuda12-pip,k8s]", {R"(jax[k8s, "cuda12_pip"])", "jax [cuda12-pip,k8s]"}},
                 {"jax[cuda11-cudnn82]", {"jax[cuda11_cudnn82]"}},
                 {"a>=2.0.0,!=2.0.1", {"a>=2.0.0, !=2.0.1"}},
                 {"a; sys_platform != 'darwin'",
                  {"a;sys_platform != 'darwin'", "a ; sys_platform!=\"darwin\""}},
                 {"a; (os_name == 'nt' or 'x' not in extra) and python_version < '3.11'",
                  {"a;( os_name=='nt'or'x' not  in extra )and python_version<'3.11'"}},
                 {"torch @ https://h/torch-2.4.1%2Bcu121-cp312-cp312-linux_x86_64.whl",
                  {"https://h/torch-2.4.1%2Bcu121-cp312-cp312-linux_x86_64.whl"}}},
                normal_form);
  for (const std::string& text : split_words(
           "a==2.4.1+cu121 a==2.2.2+cpu a==2.7.0.dev20250310+cu124 a==1.12.0a0+bd13bc6 "
           "a==0.4.28+cuda12.cudnn89 a==0.1.65+cuda112 a==0.13.1+rocm5.2 a==2.12.* a==1.0.post1 "
           "a==0.0.30+9a2cd3ef.d20250321 tensorflow[and-cuda]~=2.16.1 cupy-cuda12x jax[cpu]")) {
    CHECK(normal_form(text) == text);
  }
}

TEST_CASE("a mistyped requirement gets its likely spelling") {
  check_refusals({{"did you mean '==0.4.20'", {"jaxlib====0.4.20", "fbgemm_gpu=0.4.20"}},
                  {"did you mean '>=1'", {"a=>1"}},
                  {"did you mean '>=2.0.1,<3'", {"a^2.0.1"}},
                  {"such as Poetry's", {"torch = \"^2.0.1\""}},
                  {"never closed", {"jax[cuda12"}},
                  {"did you mean '==1.0.*'", {"a==1.0.x"}},
                  {"not a version specifier", {"jax flax", "a>=1 <2"}},
                  {"did you mean 'sys_platform'", {"a; sys_platfrom == 'linux'"}},
                  {"in quotes: '3.11'", {"a; python_version < 3.11"}},
                  {"not an environment marker",
                   {"a; os_name = 'nt'", "a; (os_name == 'nt'", "a; os_name == 'nt", "a; os_name",
                    "a; os_name == 'nt' and"}},
                  {"pip list --format=freeze", {"numpy @ file:///croot/numpy/work"}}},
                 normal_form);
}

TEST_CASE("a library's version is a series or specifiers") {
  check_results({{"==12.9.*", {"12.9", "12.9.*", "12.9.x"}}, {">=9.10", {">= 9.10"}}},
                parse_library_version);
  check_refusals({{"with its dots", {"cu128", "128", "12080", "91002", "550"}}},
                 parse_library_version);
}

TEST_CASE("options may stand anywhere in a requirements file") {
  check_results(
      {{"a https://h/whl/cu121",
        {"--extra-index-url https://h/whl/cu121\na", "a\n--extra-index-url=https://h/whl/cu121/",
         "a\n# -i https://h/whl/cpu\n--index-url https://h/whl/cu121  # for the GPU",
         "-ihttps://h/whl/cu121\na", "--extra-index \"https://h/whl/cu121\"\na",
         "--pre --index-url https://h/whl/cu121\na",
         "--extra-index-url \\\n  https://h/whl/cu121\na",
         "-i https://h/whl/cpu\n-i https://h/whl/cu121\na"}},
       {"a https://h/whl/nightly/cu128 https://h/simple",
        {"-i https://h/simple --extra-index-url https://h/whl/nightly/cu128\na",
         "--extra-index-url https://h/simple\n-i https://h/whl/nightly/cu128\na"}},
       {"a https://h/cuda-12/simple https://h/simple",
        {"-i https://h/simple\n--extra-index-url https://h/cuda-12/simple/\na"}},
       {"a https://corp/team/simple https://h/simple",
        {"-i https://corp/team/simple\n--extra-index-url https://h/simple\na"}},
       {"a https://h/torch_stable.html",
        {"-f https://h/torch_stable.html\na", "a\n--find-links=https://h/torch_stable.html"}},
       {"numpy a", {"-r common file.txt\na", "--requirement='common file.txt'\na\nnumpy"}},
       {"a==1",
        {"--require-hashes\na==1 \\\n  --hash=sha256:0 \\\n  --hash sha256:1", "\"a==1\""}}},
      content_of);
  check_refusals(
      {{"main.txt:2: --torch-backend is not read", {"torch\n--torch-backend=cu129"}},
       {"pip ignores --index-url on the line", {"torch --index-url https://h/whl/cu121"}},
       {"did you mean '--extra-index-url'", {"--extra-index-ulr https://h/whl/cu121\na"}},
       {"than it takes", {"--pre torch\na", "a==1 --hash=sha256:0 \\\nb"}},
       {"has no value", {"--index-url\nhttps://h/whl/cu121\na"}},
       {"this is a command", {"pip install torch", "!pip3 install -U jax"}}},
      content_of);
}

TEST_CASE("pasted listings are requirements") {
  CHECK(content_of("Package Version Build\njax 0.6.1\ntorch 2.9.0 3") == "jax==0.6.1 torch==2.9.0");
  check_results(
      {{"jax==0.6.1 torch==2.9.0+cu128",
        {"Versions of relevant libraries:\n[pip3] jax==0.6.1\n[pip3] torch==2.9.0+cu128\n"
         "[conda] jax   0.6.1   pypi_0   pypi",
         "Resolved 2 packages in 9ms\nInstalled 2 packages in 1.20s\n - jax==0.6.0\n + jax==0.6.1\n"
         " + torch==2.9.0+cu128",
         "Package Version\n------- -------\njax     0.6.1\ntorch   2.9.0+cu128\n\n[notice] A new "
         "pip",
         "# Name  Version  Build  Channel\njax  0.6.1  pypi_0  pypi\ntorch  2.9.0+cu128  pypi_0  "
         "pypi"}}},
      content_of);
  check_refusals({{"came from conda or a folder",
                   {"pytorch  2.3.1  py3.12_cuda12.1_0  pytorch", "zlib  1.2.13  h5eee18b_1",
                    "Package Version Editable project location\napp 0.1 /src/app"}},
                  {"a list's bullet", {"- jax==0.6.1\nflax"}},
                  {"this is JSON or TOML", {"{\n\"schema\": 1\n}"}}},
                 content_of);
}

TEST_CASE("encodings and line endings change nothing") {
  check_results({{"jax==0.6.1 flax", as_saved("jax==0.6.1 \\\n  --hash=sha256:0\nflax\n")}},
                content_of);
  check_results({{"3.10 H100 with driver 550.10",
                  as_saved("python = 3.10\nname = 'a'\nbase = 'b'\npackages = []\n"
                           "[target]\ngpus = ['H100']\ndriver = 550.10\n")}},
                [](const std::string& text) {
                  const Stack stack = cells_of(text).at(0).stack;
                  return stack.python.str() + " " + stack.target.value_or(Target()).describe();
                });
}

TEST_CASE("every version may go without quotes") {
  const std::vector<StackSource> cells = cells_of(R"(
name = 'a'
base = 'b'
packages = []
python = '{matrix.python}'
glibc = 2.30
tag = 1.10
libraries = { cuda = 12, cudnn = '{matrix.cudnn}', nccl = 2.20 }
target = { gpus = [12.0, 5090, '8.0;9.0'], driver = 570 }
image = { labels = { note = 'é', version = 2.10 } }
[matrix]
python = [3.9, 3.10, 3.20]
exclude = [{ python = 3.9 }]
include = [{ cudnn = 9.10 }]
)");
  REQUIRE(cells.size() == 2);
  const Stack& stack = cells[0].stack;
  CHECK(stack.python.str() == "3.10");
  CHECK(stack.glibc.value_or(Version()).str() == "2.30");
  CHECK(stack.tag == "1.10");
  CHECK(stack.image.labels.at("version") == "2.10");
  CHECK(stack.libraries == std::map<std::string, std::string>{
                               {"cuda", "==12.*"}, {"cudnn", "==9.10.*"}, {"nccl", "==2.20.*"}});
  CHECK(stack.target.value_or(Target()).describe() ==
        "sm_80, sm_90, RTX 5090, sm_120 with driver 570");
  check_refusals({{"driver = \"535.104.05\"", {"driver = 535.104.05  # ours"}},
                  {"driver = \"R550\"", {"driver=R550"}},
                  {"no-break space or curly quotes", {"name\u00a0= 'a'", "name = \u201ca\u201d"}},
                  {"remove this fence", {"```toml\nname = 'a'\n```"}},
                  {"a version with two dots", {"cudnn = [9.10.2]"}}},
                 cells_of);
}

TEST_CASE("a project's own range of Pythons is kept to") {
  const auto python_of = [](const std::string& range) {
    const TemporaryFolder folder;
    File::open_to_append(folder.path() / "pyproject.toml")
        .write("[project]\ndependencies = ['a']\nrequires-python = '" + range + "'");
    return read_project(folder.path() / "pyproject.toml", {}, linux_amd64, "").python.str();
  };
  check_results({{"3.13", {">=3.9", ">=3.13.2"}},
                 {"3.11", {">=3.10, <3.12", "==3.11.*", "~=3.11.4"}},
                 {"3.14", {">=3.14"}}},
                python_of);
  CHECK_ERROR(python_of("<3"), "requires Python <3");
}

TEST_CASE("a slip that only the resolver meets gets its own hint") {
  const auto hint_for = [](const std::string& requirement, const std::string& explanation) {
    return with_typo_hint(Error(Exit::no, explanation, "as before"), {.packages = {requirement}})
        .hint();
  };
  CHECK(contains(hint_for("fbgemm", "Because fbgemm was not found"), "'fbgemm-gpu'"));
  CHECK(contains(hint_for("orbax", "orbax<=0.1.9 has no usable wheels"), "'orbax-checkpoint'"));
  CHECK(contains(hint_for("torch280cu128", "Because torch280cu128 was not found"), "after =="));
  CHECK(contains(hint_for("torch==2.9.0+cu128", "there is no version of torch==2.9.0+cu128"),
                 "write 'torch==2.9.0'"));
  CHECK(hint_for("orbax", "there is no version of orbax-checkpoint==9") == "as before");
}

TEST_CASE("an index of one build that gave nothing is named") {
  const Lock lock = {
      .stack = {.indexes = {"https://h/whl/cu116", "https://h/whl/test/cu124", "https://h/custom"}},
      .packages = {{.name = "torch", .version = "2.6.0+cu124"}}};
  const Strings warnings = unused_build_indexes(lock);
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0], "+cu116"));
}

}  // namespace
}  // namespace stackpin
