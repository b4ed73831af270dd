// A script of the page's own, because code that a test driver injects is exempt from its policy.
async function run() {
  const { entry, options, feeds } = JSON.parse(decodeURIComponent(location.hash.slice(1)));
  const { load } = await import(`../../../dist/${entry}.js`);
  const model = await load("/models/small", options);
  const { y } = await model.run(feeds);
  return { device: model.device, placement: model.placement, shape: y.shape, data: [...y.data] };
}

const result = await run().catch(({ code, message }) => ({ error: { code, message } }));
document.querySelector("output").textContent = JSON.stringify(result);
