#include <wick/classify.h>
#include <wick/image.h>
#include <wick/internal/check.h>

#include <nlohmann/json.hpp>

#include "open_model.h"
#include "output.h"

namespace wick::cli {

bool predict(const Options& options) {
  std::optional<OpenModel> model;
  Json results = Json::array();
  bool read_all = true;
  for (const std::string& path : options.images) {
    Tensor image;
    try {
      image = read_image(path);
    } catch (const Error& error) {
      report("error", error.what());
      results.push_back({{"image", path}, {"predictions", Json::array()}, {"error", error.what()}});
      read_all = false;
      continue;
    }
    // Only now, so that a mistyped image does not wait for a download.
    if (!model) {
      model = open_model(options);
      if (model->has_seeded_weights)
        report("warning", options.model + " has random weights, so its classes mean nothing; give --weights");
    }

    const std::vector<Prediction> best = classify(*model->module, image, options.top);
    Json& result = results.emplace_back(Json{{"image", path}, {"predictions", Json::array()}});
    if (!options.json) fmt::print("{}\n", printable(path));
    for (const auto& [index, label, score] : best) {
      result["predictions"].push_back({{"class", index}, {"label", label}, {"score", score}});
      if (!options.json) fmt::print("  {:.4f}  {}\n", score, printable(label));
    }
  }
  if (options.json) print_json(results);
  return read_all;
}

}  // namespace wick::cli
