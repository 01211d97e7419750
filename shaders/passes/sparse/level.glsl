// One level of a grid, and where its gradient lies. See shaderlearn/plans/fragment/grid_table.py.
{{ level_type.definitions }}
uniform float resolution;
uniform int atlas_columns;

// Relative to the level's first texel.
int get_texel_index(vec4 vertex, int entry_texel) {
    return {{ level_type.grid.entry_texels }} * {{ "grid_hashed_index(vertex)" if level_type.is_hashed else "grid_dense_index(vertex, resolution)" }} + entry_texel;
}

// The atlas holds 2D slices along the level's first two axes, one for each texel of an entry. With
// wrapping, a slice has one more column and row, which alias its first.
ivec2 get_slice_origin(int atlas_slice) {
    int row = atlas_slice / atlas_columns;
    return ivec2(atlas_slice - row * atlas_columns, row) * (int(resolution) + {{ level_type.grid.wrap | int }});
}
