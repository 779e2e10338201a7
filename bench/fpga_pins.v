/* A core between registers, so that its ports are timed as a user's logic would see them.
 * The hit word is folded to one pin: the UP5K has too few for it, and every bit must stay in use. */
module pins(input clk, reset, input [7:0] grey, input first, valid, ready, output reg taken, found, parity);
    reg rst, pixel_first, pixel_valid, hit_ready;
    reg [7:0] pixel;
    reg [63:0] word;
    wire pixel_ready, hit_valid;
    wire [63:0] hit;
    bitspot_core core(.*);
    always @(posedge clk) begin
        {rst, pixel, pixel_first, pixel_valid, hit_ready} <= {reset, grey, first, valid, ready};
        {taken, found, word, parity} <= {pixel_ready, hit_valid, hit, ^word};
    end
endmodule
