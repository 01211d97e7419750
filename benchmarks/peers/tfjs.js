// The low-level API with fused products, and no read-back until the end: TensorFlow.js at its best.
async function train(work, x, y) {
  const outputs = work.widths.at(-1);
  const weights = work.start.map((array) => tf.variable(tf.tensor(array)));
  const adam = tf.train.adam(work.rate, 0.9, 0.999, 1e-8);
  const count = work.rows / work.batch;
  const toImages = (values, channels) => tf.tensor(values, [work.rows, ...work.image_size, channels]);
  const [inputs, labels] = tf.tidy(() =>
    (work.image_size
      ? [toImages(x, work.widths[0]), toImages(y, outputs)]
      : [tf.tensor2d(x, [work.rows, work.widths[0]]), tf.oneHot(tf.tensor1d(y).toInt(), outputs, 1, 0, "float32")]
    ).map((all) => tf.split(all, count)),
  );
  const logits = (a) => {
    for (let i = 0; i < weights.length; i += 2) {
      const rest = { bias: weights[i + 1], activation: i + 2 < weights.length ? work.activation : "linear" };
      a = work.image_size
        ? tf.fused.conv2d({ x: a, filter: weights[i], strides: 1, pad: "same", ...rest })
        : tf.fused.matMul({ a, b: weights[i], ...rest });
    }
    return a;
  };
  const loss = work.image_size ? tf.losses.meanSquaredError : tf.losses.softmaxCrossEntropy;
  for (let step = 0; step < work.epochs * count; step++) {
    const k = step % count;
    adam.minimize(() => loss(labels[k], logits(inputs[k])), false, weights);
  }
  const result = new Blob(await Promise.all(weights.map((array) => array.data())));
  tf.dispose([weights, inputs, labels]);
  adam.dispose();
  return result;
}

async function main() {
  tf.enableProdMode();
  if (!(await tf.setBackend("webgl"))) throw new Error("WebGL is not available");
  const work = await (await fetch("/work")).json();
  const x = new Float32Array(await (await fetch("/x")).arrayBuffer());
  const y = new Float32Array(await (await fetch("/y")).arrayBuffer());
  const gl = tf.backend().getGPGPUContext().gl;
  let body = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info").UNMASKED_RENDERER_WEBGL);
  for (;;) {
    await fetch("/turn", { method: "POST", body });
    body = await train(work, x, y);
  }
}

main().catch((error) => fetch("/error", { method: "POST", body: String(error) }));
