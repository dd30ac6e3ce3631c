#pragma once

#include <memory>
#include <optional>
#include <vector>

struct hwloc_topology;
struct hwloc_bitmap_s;

namespace gpuwhy::platform {

struct NumaNode {
  int id = 0;
  std::optional<int> package;
  bool allowed = false;  ///< The cgroup lets this process put memory there.
};

/// The machine's NUMA nodes, through hwloc. Members throw std::system_error.
class Topology {
 public:
  Topology();

  /// The nodes of ordinary host memory.
  [[nodiscard]] std::vector<NumaNode> nodes() const;

  /// The nodes that this thread's memory policy, or else its CPU affinity, confines it to.
  /// Empty if it may use them all.
  [[nodiscard]] std::vector<int> bound_nodes() const;

  [[nodiscard]] int cpu_count() const;

 private:
  friend class NodeBinding;
  std::shared_ptr<hwloc_topology> topology_;
};

/// While it lives, the calling thread takes its memory from one node, and runs there if its
/// affinity allows. Threads that it starts inherit both.
class NodeBinding {
 public:
  NodeBinding(const Topology& topology, int node);
  NodeBinding(const NodeBinding&) = delete;
  NodeBinding& operator=(const NodeBinding&) = delete;
  ~NodeBinding();

  [[nodiscard]] bool runs_there() const { return runs_there_; }

 private:
  std::shared_ptr<hwloc_topology> topology_;
  std::shared_ptr<hwloc_bitmap_s> old_cpus_, old_nodes_;
  int old_policy_ = 0;
  bool runs_there_ = false;
};

}  // namespace gpuwhy::platform
