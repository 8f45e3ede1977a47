#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace stackpin::cluster {

/// What NCCL and its plug-ins say at NCCL_DEBUG=INFO of each host's transport. transport.py reads
/// the same lines.
class NcclMessages {
 public:
  /// A line with no message has only `before`.
  struct Line {
    std::string_view before;
    std::string_view host;
    /// "HOST:PID".
    std::string_view process;
    std::string_view message;

    /// Whether the message is one that NCCL prints as a process starts.
    [[nodiscard]] bool is_start() const;
  };

  /// A host's name may follow a row's last digit with no space, so it helps to know the names.
  void add_host(const std::string& host) { m_hosts.try_emplace(host); }

  /// Without reading the message.
  [[nodiscard]] Line split(std::string_view line) const;

  /// Reads the message in `line`, if it has one.
  void take(const Line& line);

  /// As in Rank::transport, for a host that was added.
  [[nodiscard]] std::string transport_of(const std::string& host) const;

  /// On any host, even one whose name was garbled.
  [[nodiscard]] bool shows_sockets() const;

 private:
  struct Said {
    /// NCCL picks a network even if it will send nothing over it.
    std::set<std::string> picked;
    /// The networks of its channels.
    std::set<std::string> used;
    /// Beneath libfabric, and beneath HPC-X's plug-in.
    std::set<std::string> providers;
    std::set<std::string> back_ends;
    bool has_local_channels = false;
    bool has_nvlink_between_hosts = false;
    /// NCCL counts the hosts of one NVLink domain as one node.
    bool has_several_nodes = false;

    void take(const std::string& message);
    [[nodiscard]] std::set<std::string> beneath(const std::string& network) const;
  };

  std::map<std::string, Said, std::less<>> m_hosts;
};

}  // namespace stackpin::cluster
