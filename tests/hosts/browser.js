// Draws exports in the page, and returns the pixels as floats, bottom row first.

function createContext(type, [width, height]) {
  const canvas = Object.assign(document.createElement("canvas"), {width, height});
  const gl = canvas.getContext(type);
  ["OES_texture_float", "OES_texture_float_linear", "WEBGL_color_buffer_float", "EXT_color_buffer_float"].map((name) => gl.getExtension(name));
  const texture = gl.createTexture(), framebuffer = gl.createFramebuffer();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA32F ?? gl.RGBA, width, height, 0, gl.RGBA, gl.FLOAT, null);
  gl.bindTexture(gl.TEXTURE_2D, null);
  gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  // Redirects draws from the default framebuffer to the float texture.
  const bind = gl.bindFramebuffer.bind(gl);
  gl.bindFramebuffer = (target, requested) => bind(target, requested ?? framebuffer);
  return gl;
}

function readPixels(gl) {
  const values = new Float32Array(4 * gl.canvas.width * gl.canvas.height);
  gl.readPixels(0, 0, gl.canvas.width, gl.canvas.height, gl.RGBA, gl.FLOAT, values);
  if (gl.getError()) throw new Error("WebGL reported an error");
  gl.getExtension("WEBGL_lose_context").loseContext();
  return Array.from(values);
}

function drawWebgl2({vertex, source, size, texture}) {
  const gl = createContext("webgl2", size), program = gl.createProgram();
  for (const [type, text] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, source]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  if (texture) {
    const [width, height, texels] = texture;
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA32F, width, height, 0, gl.RGBA, gl.FLOAT, new Float32Array(texels));
  }
  gl.drawArrays(gl.TRIANGLES, 0, 3);
  return readPixels(gl);
}

async function drawIsf({source, size, dataUrl, frames, images}) {
  const gl = createContext("webgl", size), renderer = new Renderer(gl);
  renderer.math = new mathjs();  // for the sizes of passes. The bundle's copy fails in strict mode
  renderer.loadSource(source);
  if (!renderer.valid) throw new Error(renderer.error.message ?? renderer.error);
  for (const [name, src] of Object.entries({...images, ...(dataUrl && {inputImage: dataUrl})})) {
    const image = Object.assign(new Image(), {src});
    await image.decode();
    renderer.draw(gl.canvas);  // before its first frame, it gives two textures the same unit
    renderer.setValue(name, image);
  }
  renderer.startTime = Date.now();
  for (let frame = 0; frame < frames; frame++) renderer.draw(gl.canvas);
  return readPixels(gl);
}
