// A weight updater. It watches the ADC's readings of one neuron, and after each one moves one
// synapse by a code towards a target, by rewriting that chip while the host's program runs.
`timescale 1ns/1ps
`include "neurotile.vh"

module homeostat (
    input clk, rst, enable,
    input [15:0] neuron, target, tolerance,
    input [31:0] page,     // of the synapse's chip
    input [15:0] synapse,  // line * neurons + neuron, within that chip

    input reading_valid,
    input [15:0] reading_neuron, reading_code,

    output valid,
    output reg [2:0] op,
    output reg [15:0] index,
    output [7:0] write_data,
    input ready,
    input [7:0] read_data
);
  localparam BYTES = `NT_SYNAPSE_BYTES, WIDTH = `NT_WEIGHTS_WIDTH;

  reg [8*BYTES-1:0] weights = 0;
  reg busy, raise;
  assign valid = busy;
  assign write_data = weights[8*index+:8];

  // The low three bits of the default gain code are a linear gain.
  wire [2:0] gain = weights[WIDTH*synapse+:3];
  wire [2:0] better = raise ? gain + {2'b0, gain != 7} : gain - {2'b0, gain != 0};
  wire last = index == BYTES - 1;

  always @(posedge clk)
    if (rst) begin
      {busy, raise, op, index} <= 0;
    end else if (!busy) begin
      if (enable && reading_valid && reading_neuron == neuron) begin
        raise <= reading_code < target;
        busy <= reading_code + tolerance < target || reading_code > target + tolerance;
        op <= `NT_OP_SELECT;
      end
    end else if (ready)
      case (op)
        `NT_OP_SELECT: op <= `NT_OP_READ;
        `NT_OP_READ: begin
          weights[8*index+:8] <= read_data;
          index <= last ? 0 : index + 1;
          if (last) op <= `NT_OP_DISCARD;
        end
        `NT_OP_DISCARD: begin  // so that the latch below applies this chip alone
          weights[WIDTH*synapse+:3] <= better;
          op <= `NT_OP_WRITE;
        end
        `NT_OP_WRITE: begin
          index <= last ? 0 : index + 1;
          if (last) op <= `NT_OP_COMMIT;
        end
        `NT_OP_COMMIT: op <= `NT_OP_LATCH;
        default: busy <= 0;
      endcase
endmodule

// The testbench needs the first six pins by these names. The rest are this example's own.
module top (
    input clk, rst, power_on, rx,
    output tx,
    input [15:0] adc_code,

    input enable,
    input [15:0] neuron, target, tolerance, synapse,
    input [31:0] page
);
  wire reading_valid, valid, ready;
  wire [2:0] op;
  wire [7:0] write_data, read_data;
  wire [15:0] reading_neuron, reading_code, index;

  homeostat updater (.*);

  neurotile_machine machine (
      .clk, .rst, .power_on, .rx, .tx, .adc_code, .adc_busy(1'b0),
      .reading_valid, .reading_neuron, .reading_code,
      .local_claim(valid), .local_valid(valid), .local_op(op), .local_page(page),
      .local_index(index), .local_write_data(write_data),
      .local_ready(ready), .local_read_data(read_data)
  );
endmodule
