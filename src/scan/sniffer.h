#pragma once

#include <map>
#include <mutex>

#include "format/format.h"
#include "scan/crawler.h"

namespace ckptdb::scan {

// Keeps its verdicts in the index, so that an unchanged file is not opened again.
class RememberingSniffer final : public format::Sniffer {
 public:
  explicit RememberingSniffer(const Crawl& job) : job_(job) {}

  Result<bool> sniff(const source::File& file, const Judge& judge) override;

 private:
  Result<> earlier_fault(const std::string& location);

  const Crawl& job_;

  // A file is asked about more than once. If a fault passed in between, a layout decided without the file would stand
  // with nothing reported, so a fault lasts for the crawl.
  std::mutex mutex_;  // Guards faults_.
  std::map<std::string, Error> faults_;
};

}  // namespace ckptdb::scan
