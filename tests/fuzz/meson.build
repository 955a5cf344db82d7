foreach name : ['checkpoint', 'idx', 'onnx', 'safetensors', 'strings']
  executable('fuzz-' + name, name + '.cpp', dependencies: wick_dep, link_args: '-fsanitize=fuzzer')
endforeach
