#pragma once

#include <mutex>
#include <unordered_map>

#include "formats/format.h"
#include "scan/crawl/crawler.h"

namespace ckptdb::scan {

// Keeps its verdicts in the index, so that an unchanged file is not opened again.
class RememberingSniffer final : public formats::Sniffer {
 public:
  explicit RememberingSniffer(const Crawl& job) : job_(job) {}

  Result<bool> sniff(const storage::File& file, const Judge& judge) override;

 private:
  std::optional<Result<bool>> earlier_answer(const Hash& file);

  const Crawl& job_;

  // A file is asked about more than once. Were a fault to come or pass in between, the layout would rest on two
  // different answers, so the first lasts for the crawl.
  std::mutex mutex_;  // Guards answers_.
  std::unordered_map<Hash, Result<bool>, HashOfHash> answers_;
};

}  // namespace ckptdb::scan
