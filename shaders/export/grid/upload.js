  // Raw bytes, because a browser may convert the values of an image that it decodes.
  const grid = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, grid);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, {{ grid.width }}, {{ grid.height }}, 0, gl.RGBA, gl.UNSIGNED_BYTE,
    Uint8Array.from(atob("{{ grid_base64 }}"), (character) => character.charCodeAt(0)));
  function bindGrid() {
    gl.activeTexture(gl.TEXTURE1);
    gl.bindTexture(gl.TEXTURE_2D, grid);
    gl.activeTexture(gl.TEXTURE0);
    gl.uniform1i(getUniform("{{ name }}_grid"), 1);
  }
