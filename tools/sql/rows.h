// What a store holds, as rows.

#ifndef DORMOUSE_TOOLS_SQL_ROWS_H_
#define DORMOUSE_TOOLS_SQL_ROWS_H_

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dormouse/admin.h"
#include "tools/sql/row_sink.h"

namespace dormouse::sql {

// Where the rows of a table come from.
enum class Origin : uint8_t {
  kInfo,         // Reader::info.
  kInstance,     // Each has one instance.
  kDeployments,  // The first instance to have each.
  kOtherEntry,
};
Origin OriginOf(Table table);

// A surrogate that depends on nothing else: 63 bits of a hash.
int64_t SurrogateOf(InstanceId guid);

std::optional<int64_t> DeploymentOf(const Summary& instance);

// Each call gives rows to `sink`. Their text fits its column, and lasts until the sink returns.
// Their blobs belong to the instance or entry.
class Rows {
 public:
  enum class Surrogates : uint8_t { kCounted, kHashed };

  // `info` must outlive this.
  Rows(const StoreInfo& info, Surrogates surrogates);

  void OfInfo(RowSink& sink);
  // In every table.
  void OfInstance(const WholeInstance& instance, RowSink& sink);
  // In one table. REQUIRES: kHashed.
  void OfInstance(const WholeInstance& instance, Table table, RowSink& sink);
  void OfOtherEntry(const Entry& entry, RowSink& sink);

 private:
  void Emit(Table table, Row values, Row more = {});
  void Emit(Table table, std::initializer_list<Value> values) { Emit(table, Row(values)); }
  void EmitMessage(Table table, const Message& message, std::initializer_list<Value> more);

  void Identities();
  void Owners();
  void InTable(const WholeInstance& instance, int64_t surrogate, Table table);
  void Original(const WholeInstance& instance, int64_t surrogate);
  void Runnable(const WholeInstance& instance, int64_t surrogate);
  void Keys(const WholeInstance& instance, int64_t surrogate, Table table);
  void Deployment(const WholeInstance& instance);
  void Promotions(const WholeInstance& instance, int64_t surrogate);
  void Ours(const WholeInstance& instance, Table table);

  Value HostType(const std::string& type);
  int64_t IdentityOf(const std::string& version) const;

  const StoreInfo& info_;
  const Surrogates surrogates_;
  Named<int64_t> identities_;
  std::map<OwnerId, int64_t> owners_;
  Named<InstanceId> types_;
  std::set<int64_t> deployments_;
  int64_t instances_ = 0;
  int64_t keys_ = 0;

  RowSink* sink_ = nullptr;  // That of the call under way.
  std::vector<Value> row_;
  std::deque<std::string> marked_;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_ROWS_H_
