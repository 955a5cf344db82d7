#include <wick/data/loader.h>
#include <wick/internal/check.h>
#include <wick/ops/join.h>

namespace wick::data {

TensorTree collate_stacked(const std::vector<TensorTree>& samples) {
  check(!samples.empty(), "collate: there are no samples");
  std::vector<std::vector<Tensor>> columns(samples[0].leaves().size());
  for (const TensorTree& sample : samples) {
    check(sample.same_structure(samples[0]), "collate: the samples differ in their names or nesting");
    auto column = columns.begin();
    for (const Tensor& tensor : sample.leaves()) {
      column->push_back(tensor);
      check(tensor.shape() == column->front().shape(),
            "collate: samples of shapes {} and {} cannot be stacked; resize them in a transform, or use collate_ragged "
            "or a collate function of your own",
            column->front().shape(), tensor.shape());
      ++column;
    }
  }
  std::vector<Tensor> stacked(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) stacked[i] = stack(columns[i]);
  return samples[0].with_leaves(stacked);
}

TensorTree collate_ragged(const std::vector<TensorTree>& samples) {
  check(!samples.empty() && !samples[0].children().empty(), "collate_ragged: needs samples that are lists");
  std::vector<TensorTree> entries;
  for (std::size_t i = 0; i < samples[0].children().size(); ++i) {
    std::vector<TensorTree> column(samples.size());
    for (std::size_t sample = 0; sample < samples.size(); ++sample) column[sample] = samples[sample][i];
    entries.push_back(i == 0 ? collate_stacked(column) : TensorTree::list(std::move(column)));
  }
  return TensorTree::list(std::move(entries));
}

}  // namespace wick::data
